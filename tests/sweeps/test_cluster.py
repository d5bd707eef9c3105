"""On a real scheduler and worker processes, which listen on loopback and share no folder."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from da3d_bench import Da3dError
from da3d_bench.plugin import hookimpl
from tests.sweeps.helpers import (
    TOY_ARGUMENTS,
    cut_model_short,
    held,
    is_gone,
    outcomes,
    steps_taken,
    wait_for,
)

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, python, folder):
        self._python, self._folder = python, folder
        file = folder / "scheduler.json"
        self.scheduler = self._start(
            "scheduler", "scheduler", "--port", 0, "--scheduler-file", file
        )
        text = wait_for(
            lambda: file.exists() and file.read_text().endswith("}") and file.read_text()
        )
        self.address = json.loads(text)["address"]
        self.client = distributed.Client(self.address, set_as_default=False)

    def add_workers(self, **environments):
        options = [self.address, "--nthreads", 1, "--no-nanny", "--local-directory", "."]
        started = [
            self._start("worker", name, *options, "--name", name, **environment)
            for name, environment in environments.items()
        ]
        wait_for(lambda: environments.keys() <= self._names())
        return started

    def _names(self):
        return {worker["name"] for worker in self.client.scheduler_info()["workers"].values()}

    def _start(self, role, name, *arguments, **environment):
        home = self._folder / name
        home.mkdir()
        environment = os.environ | {"DA3D_CACHE": str(home)} | environment
        command = ["-m", "dask", role, *LOOPBACK, *arguments]
        return self._python(*command, cwd=home, env=environment, stderr=subprocess.DEVNULL)


@pytest.fixture
def cluster(python, control, tmp_path):
    cluster = Cluster(python, tmp_path)
    yield cluster
    cluster.client.close()


def installed(folder, name, version):
    """A folder for Python's path that holds a distribution's metadata."""
    info = folder / f"{name.replace('-', '_')}-{version}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    return str(folder)


def test_a_worker_killed_halfway_changes_no_score(cluster, toy_sweep, control, tmp_path):
    arguments = {"methods": "follower", "seeds": 3}
    local = toy_sweep(**arguments, out=tmp_path / "reference")
    victim, survivor = cluster.add_workers(victim={}, survivor={})
    (control / "steps").unlink()
    (control / "hold").touch()

    def kill_halfway():
        try:
            wait_for(lambda: len(held(control)) == 2)
            listening = [
                connection.laddr.ip
                for process in (psutil.Process(), *victim.children(), *survivor.children())
                for connection in process.net_connections()
                if connection.status == psutil.CONN_LISTEN
            ]
            victim.kill()
            wait_for(lambda: any(map(is_gone, held(control))))
            return listening
        finally:
            (control / "hold").unlink()

    with ThreadPoolExecutor(1) as thread:
        killing = thread.submit(kill_halfway)
        remote = toy_sweep(**arguments, jobs=None, scheduler=cluster.address)
    assert killing.result() == []
    assert outcomes(remote) == outcomes(local)
    assert steps_taken(control).count(0) == 3 + 1
    assert len(held(control)) == 2
    wait_for(lambda: all(map(is_gone, held(control))))
    assert not list(tmp_path.glob("survivor/**/*.safetensors"))


def test_a_killed_sweep_leaves_no_job_running_and_resumes(
    cluster, toy_sweep, python, control, tmp_path
):
    for order in ("hold", "save"):
        (control / order).touch()
    command = ["sweep", *TOY_ARGUMENTS, "--method", "logged", "--scheduler", cluster.address]
    process = python("-m", "da3d_bench", *command, cwd=tmp_path, stderr=subprocess.PIPE)
    assert any("no workers yet" in line for line in process.stderr)
    cluster.add_workers(latecomer={})
    (child,) = wait_for(lambda: held(control))
    process.kill()
    wait_for(lambda: is_gone(child))
    for name in ("hold", "steps"):
        (control / name).unlink()
    assert not toy_sweep(methods="logged", jobs=None, scheduler=cluster.address).failed
    assert steps_taken(control) == [4, 5]


def test_a_damaged_source_model_is_replaced_before_it_is_sent(cluster, toy_sweep):
    first = toy_sweep(methods="logged")
    whole = outcomes(first)
    cut_model_short(first.runs[0])
    cluster.add_workers(only={})
    assert not toy_sweep(methods="follower", jobs=None, scheduler=cluster.address).failed
    assert outcomes(first) == whole


def test_unfit_workers_are_named_before_anything_runs(cluster, toy_sweep, tmp_path, plugins):
    class Hooks:
        @hookimpl
        def register_methods(self, register):
            register("only_here", "For a test", "da3d_plugins.methods.entropy:Entropy")

    plugins.add(Hooks(), "a test")
    arguments = {"methods": "only_here", "jobs": None, "scheduler": cluster.address}
    cluster.add_workers(bare={})
    with pytest.raises(Da3dError, match=r"worker bare \(tcp://.*lacks the method only_here"):
        toy_sweep(**arguments)
    cluster.add_workers(old={"PYTHONPATH": installed(tmp_path / "site", "da3d-bench", "0.0.1")})
    with pytest.raises(Da3dError, match=r"worker old \(tcp://.*has da3d-bench 0\.0\.1"):
        toy_sweep(**arguments)
    assert not list(tmp_path.glob("runs/**/record.json"))
