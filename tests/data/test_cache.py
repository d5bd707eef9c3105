import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from da3d_bench import Da3dError
from da3d_bench.data import listed_files
from da3d_bench.data.loading import load_domain
from da3d_bench.plugin import Domain, Preparation
from da3d_bench.plugin.registry import registry
from tests.data.scans import NO_DATA, class_folders
from tests.datasets.archives import plant, write_zip


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(listed_files, "SETTLED_SECONDS", 0)
    return class_folders(tmp_path / "scans")


def load(where, **preparation):
    """The clouds, and how many scans each kind of work was done on."""
    work = {}

    def progress(label, done, total):
        work[label.split()[0]] = total

    domain = Domain(str(where), preparation=Preparation(**preparation))
    return load_domain(domain, NO_DATA, progress), work


def test_only_an_edited_or_added_scan_is_prepared_again(folder):
    first, work = load(folder)
    assert work == {"Checking": 12, "Preparing": 12}
    assert load(folder)[1] == {}

    edited = folder / first.names[0]
    before = edited.stat()
    np.save(edited, plant("another", 100))
    os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    second, work = load(folder)
    assert work == {"Checking": 1, "Preparing": 1}
    assert (second.points[:100] != first.points[:100]).any()
    assert (second.points[100:] == first.points[100:]).all()

    np.save(folder / "tomato/plant7_day1.npy", plant("new", 100))
    third, work = load(folder)
    assert (len(third), work["Preparing"]) == (13, 1)
    edited.unlink()
    fourth, work = load(folder)
    assert (len(fourth), work) == (12, {})
    assert len({clouds.fingerprint for clouds in (first, second, third, fourth)}) == 4


def test_moved_or_zipped_scans_keep_their_clouds_and_fingerprint(folder, tmp_path):
    first, _ = load(folder)
    files = {f"top/{name}": (folder / name).read_bytes() for name in first.names}
    copies = shutil.copytree(folder, tmp_path / "a/scans"), write_zip(tmp_path / "scans.zip", files)
    for copy in copies:
        clouds, work = load(copy)
        assert "Preparing" not in work
        assert (clouds.fingerprint, clouds.names) == (first.fingerprint, first.names)


def test_each_preparation_has_its_own_clouds(folder):
    sets = [load(folder, **steps)[0] for steps in ({}, {"up": "y"}, {"points": 64})]
    assert len({clouds.fingerprint for clouds in sets}) == 3
    assert len({clouds.points.tobytes() for clouds in sets}) == 3


@pytest.mark.parametrize("damage", ["cut", "bit"])
def test_damaged_cache_files_are_made_again(folder, cache, damage):
    first, _ = load(folder)
    for path in (*cache.rglob("*.h5"), *cache.rglob("*.json")):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content[:99] if damage == "cut" else content)
    again, work = load(folder)
    assert work == {"Checking": 12, "Preparing": 12}
    assert (again.points == first.points).all()
    assert load(folder)[1] == {}


def test_an_interrupted_preparation_goes_on(folder):
    def interrupt(label, done, total):
        if label.startswith("Preparing") and done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load_domain(str(folder), NO_DATA, interrupt)
    assert load(folder)[1] == {"Preparing": 7}


LOAD = """
import os, sys
from pathlib import Path
from da3d_bench.data import cached_preparation, loading
cached_preparation.SHARD_SCANS = 2
def progress(label, done, total):
    if label.startswith("Preparing") and done == int(sys.argv[2]):
        os._exit(9)
data = loading.load_domain(sys.argv[1], Path(), progress)
print(hash(tuple(data.points.flat)), {"torch", "numba", "scipy"} & set(sys.modules))
"""


def test_a_kill_and_then_two_processes_at_once_give_the_right_clouds(folder, monkeypatch, tmp_path):
    command = [sys.executable, "-c", LOAD, folder]
    assert subprocess.run([*command, "5"]).returncode == 9
    pair = [subprocess.Popen([*command, "-1"], stdout=subprocess.PIPE, text=True) for _ in "ab"]
    printed = [process.communicate()[0] for process in pair]
    monkeypatch.setenv("DA3D_CACHE", str(tmp_path / "another"))
    assert printed == [f"{hash(tuple(load(folder)[0].points.flat))} set()\n"] * 2


def test_a_scan_that_changes_while_it_is_read_is_not_cached(folder):
    def edit(label, done, total):
        if label.startswith("Preparing") and done == 0:
            np.save(folder / "maize/plant0_day0.npy", plant("another", 100))

    with pytest.raises(Da3dError, match=r"plant0_day0\.npy: It changed"):
        load_domain(str(folder), NO_DATA, edit)
    assert load(folder)[1]["Preparing"] == 1


PLUGIN = """
import numpy as np
from da3d_bench.plugin import Dataset, Scan, hookimpl
class Blobs(Dataset):
    def scans(self, data_dir):
        points = np.random.default_rng(0).random((50, 3)) ** {power}
        yield Scan("a", lambda: points, identity={identity})
@hookimpl
def register_datasets(register):
    register("blobs", "", Blobs)
"""


@pytest.mark.parametrize("identity", ["'fixed'", "None"])
def test_an_edit_to_a_datasets_code_is_noticed(plugins, tmp_path, identity):
    loaded = []
    for power in (1, 2):
        code = PLUGIN.format(power=power, identity=identity)
        (tmp_path / "blobs.py").write_text(code)
        registry.cache_clear()
        registry().add_file(tmp_path / "blobs.py")
        loaded.append(load("blobs")[0])
    assert loaded[0].fingerprint != loaded[1].fingerprint
    assert (loaded[0].points != loaded[1].points).any()


def test_an_unwritable_cache_names_the_setting(folder, cache):
    cache.write_text("a file")
    with pytest.raises(Da3dError, match="Set DA3D_CACHE"):
        load(folder)
