import json
import re
from zipfile import ZipFile

import pytest

import da3d_bench
from tests.arguments import overridden
from tests.datasets.archives import write_main_task
from tests.training.toy import toy_plan

PAPER = ["run", "--method", "dann_entropy", "--backbone", "pointnet"]
TINY = ["--steps", 2, "--points", 64, "--batch-size", 2, "--device", "cpu"]


def test_without_data_the_task_is_simulated_and_one_line_says_so(cli, tmp_path):
    result = cli(*PAPER, *TINY, "--out", tmp_path)
    assert result.exit_code == 0
    assert "dann_entropy with pointnet on simulated" in result.stdout
    assert all(word in result.stdout for word in ("source_val", "target_train", "maize", "recall"))
    assert sum("data prepare" in line for line in result.stderr.splitlines()) == 1


def test_json_is_the_record_and_the_python_api_agrees(cli, tmp_path):
    result = cli(*PAPER, *TINY, "--set", "entropy.weight=0.5", "--out", tmp_path, "--json")
    printed = json.loads(result.stdout)
    run_dir = printed.pop("run_dir")
    stored = (tmp_path / run_dir / "record.json").read_text()
    assert printed == json.loads(stored)
    assert printed["overrides"] == {"entropy.weight": 0.5}
    assert str(tmp_path) not in stored
    run = da3d_bench.run(
        method="dann_entropy",
        backbone="pointnet",
        steps=2,
        points=64,
        batch_size=2,
        device="cpu",
        options={"entropy.weight": 0.5},
        out=tmp_path / "again",
    )
    assert run.record.id == printed["id"]
    assert run.record.checkpoints[-1].losses == printed["checkpoints"][-1]["losses"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--backbone", "dcgnn"], "Did you mean 'dgcnn'?"),
        (["--method", "DANN"], "Did you mean 'dann'?"),
        (["--task", "simulate"], "Did you mean 'simulated'?"),
        (["--task", "crops3d_pheno4d"], "data prepare"),
        (["--set", "label_smothing=0"], "Did you mean 'label_smoothing'?"),
        (["--set", "weight=2"], "Write dann.weight or entropy.weight"),
        (["--set", "lr=fast"], "lr cannot be 'fast'"),
        (["--set", "lr=-1"], "lr cannot be '-1'"),
        (["--set", "noise=inf"], "noise cannot be 'inf'"),
        (["--set", "lr"], "KEY=VALUE"),
        (["--set", "lr=1e30"], "turned NaN"),
        (["--steps", "0"], "steps must be a whole number from 1"),
        (["--points", "100000"], "from 64 to 4,096"),
        (["--seed", "-1"], "seed must be"),
        (["--device", "cuda:99"], "There is no device 'cuda:99'"),
        (["--source", "lab"], "both --source and --target"),
        (["--task", "simulated", "--remove-soil", "both"], "fixes its own preparation"),
        (["--init", "absent.safetensors"], "There is no model at"),
    ],
)
def test_bad_input_gets_its_cause_and_no_result(cli, tmp_path, arguments, message):
    result = cli(*overridden([*PAPER, *TINY, "--out", tmp_path, "--json"], arguments))
    assert result.exit_code != 0
    assert message in result.stderr
    assert not result.stdout
    assert not list(tmp_path.rglob("*.safetensors"))


def test_an_unwritable_output_folder_is_refused_before_training(cli, tmp_path):
    (tmp_path / "file").write_text("mine")
    result = cli(*PAPER, *TINY, "--out", tmp_path / "file" / "runs")
    assert result.exit_code == 1
    assert "Give --out a writable folder" in result.stderr
    assert "Training" not in result.stderr


@pytest.mark.parametrize("typed", [".25", "+0.25", "25e-2", " 0.250"])
def test_a_number_is_read_as_people_type_it(typed):
    assert toy_plan("dann", options={"weight": typed}).config.method["weight"] == 0.25


def test_an_edited_plugin_file_is_loaded_again(tmp_path, plugins):
    file, ids = tmp_path / "mine.py", []
    for weight in (1, 2, 1):
        file.write_text(
            "from da3d_bench.plugin import Method, hookimpl\n"
            f"class Mine(Method): weight = {weight}\n"
            "@hookimpl\n"
            "def register_methods(register): register('mine', 'Mine', Mine)\n"
        )
        plugins.add_file(file)
        assert plugins.load("method", "mine").weight == weight
        ids.append(toy_plan("mine").id)
    assert ids[0] == ids[2] != ids[1]


@pytest.mark.parametrize("key", ["weight", "dann.weight", "method.weight", " DANN.Weight"])
def test_an_option_has_several_spellings(key):
    assert toy_plan("dann", options={key: "0.25"}).config.method["weight"] == 0.25


def test_with_both_archives_present_the_bare_command_runs_the_main_task(cli, tmp_path):
    write_main_task(tmp_path / "data")
    result = cli(*PAPER, *TINY, "--data-dir", tmp_path / "data", "--out", tmp_path, "--json")
    record = json.loads(result.stdout)
    assert record["task"] == "crops3d_pheno4d"
    assert "not the published data" in record["task_info"]["caveat"]
    plants = [plant for split in record["splits"].values() for plant in split]
    assert all(record["splits"].values()) and len(plants) == len(set(plants))
    with ZipFile(tmp_path / "data" / "Crops3D.zip") as archive:
        scans = [n for n in archive.namelist() if re.search(r"Crops3D/(Maize|Tomato)/\d.*ply", n)]
    assert record["task_info"]["source"]["scans"] == len(scans)


def test_the_papers_method_learns_real_plants(real_data, tmp_path):
    run = da3d_bench.run(
        "dann_entropy", "pointnet", "lab_pheno4d", data_dir=real_data, steps=100, out=tmp_path
    )
    assert run.record.metrics["source_val"].balanced_accuracy > 0.9
    assert run.record.task_info.target.plants == 6
