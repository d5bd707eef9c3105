import os
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from da3d_bench.cli.main import main
from da3d_bench.errors import Da3dError
from da3d_bench.plugin.registry import registry
from da3d_bench.plugin.weights_folder import weights_folder
from da3d_plugins.backbones.dinov2 import Dinov2

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# Parallel test workers share the cores, and threads that wait for each other there crawl.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")

REAL_DATA = os.environ.get("DA3D_DATA")


@pytest.fixture(scope="session", autouse=True)
def isolated_folders(tmp_path_factory):
    """No test sees the user's cache or data unless it asks for `real_data`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DA3D_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("DA3D_DATA", str(tmp_path_factory.mktemp("no_data")))
        # The real model is the one thing that tests download.
        with suppress(Da3dError, ImportError):
            weights_folder(Dinov2.weights, Dinov2.revision)
        patch.setenv("DA3D_OFFLINE", "1")
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder with the real scans' archives."""
    if REAL_DATA and (Path(REAL_DATA) / "trackplant3d.zip").exists():
        return Path(REAL_DATA).resolve()
    give_up = pytest.fail if os.environ.get("DA3D_REQUIRE_DATA") else pytest.skip
    give_up("Set DA3D_DATA to a folder with trackplant3d.zip and seg4maize.zip.")


@pytest.fixture
def plugins():
    """The registry, forgetting afterwards whatever the test added."""
    registry.cache_clear()
    yield registry()
    registry.cache_clear()


@pytest.fixture
def cli():
    """Runs the command line in this process. An exception that users would see fails the test."""
    return lambda *arguments: CliRunner().invoke(
        main, [str(argument) for argument in arguments], catch_exceptions=False
    )
