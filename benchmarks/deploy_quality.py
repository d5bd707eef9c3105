"""What deployment costs and gains in accuracy, on the test folds of three quick PointNet runs.

python benchmarks/deploy_quality.py doubt|int8|distill|finetune TASK... [--method M]
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from da3d_bench import files
from da3d_bench.data.clouds import TaskData
from da3d_bench.data.loading import load_task
from da3d_bench.data.splits import FOLDS, split
from da3d_bench.deploy.distilling import distill
from da3d_bench.deploy.exporting import export
from da3d_bench.deploy.fitting import held_out_scores
from da3d_bench.deploy.labels.picking import spread
from da3d_bench.deploy.labels.tuning import finetune
from da3d_bench.model.decisions import probabilities
from da3d_bench.model.kept_scans import read_kept_scans
from da3d_bench.model.saved import SavedModel
from da3d_bench.plugin import Scan
from da3d_bench.results.load import Run
from da3d_bench.results.outputs import read_outputs
from da3d_bench.training.execute import execute
from da3d_bench.training.plan import Request, plan_run

THRESHOLDS = (0, 0.6, 0.7, 0.8, 0.9)


def doubt_cells(runs: list[Run], data: TaskData, scratch: Path) -> dict[str, str]:
    """The share of scans that are not doubtful, and the error among those."""
    tests = [read_outputs(run.run_dir)["target_test"] for run in runs]
    wrong = np.concatenate([test.predicted != test.labels for test in tests])
    confidence = np.concatenate([probabilities(test.logits).max(axis=1) for test in tests])
    cells = {"plants": str(len(set(data.target.plants))), "scans": str(len(wrong))}
    for threshold in THRESHOLDS:
        kept = confidence >= threshold
        error = f"{wrong[kept].mean():.1%}" if kept.any() else "none"
        cells[f"from {threshold}" if threshold else "all"] = f"{error} of {kept.mean():.0%}"
    return cells


def int8_cells(runs: list[Run], data: TaskData, scratch: Path) -> dict[str, str]:
    reports = [
        export(run.run_dir, scratch / "model.onnx", int8=True, force=True).int8 for run in runs
    ]
    cells = {f"{name} MB": f"{size / 1e6:.2f}" for name, size in reports[0].bytes.items()}
    cells["least agreement"] = f"{min(report.agreement for report in reports):.1%}"
    return cells | _means([report.balanced_accuracy for report in reports])


def distill_cells(runs: list[Run], data: TaskData, scratch: Path) -> dict[str, str]:
    reports = [distill(run.run_dir, scratch, force=True) for run in runs]
    cells = {"agreement": f"{np.mean([report.agreement for report in reports]):.1%}"}
    return cells | _means([report.balanced_accuracy for report in reports])


def finetune_cells(runs: list[Run], data: TaskData, scratch: Path) -> dict[str, str]:
    """Twenty labels from the plants of `target_train`, picked as `labels pick` does."""
    target, scores = data.target, []
    for run in runs:
        seed = run.record.seed
        candidates = split(data, seed).target_train
        scans = [Scan(str(index), np.empty, plant=target.plants[index]) for index in candidates]
        (folder := scratch / f"scans{seed}").mkdir()
        lines = ["file,plant,label"]
        for index in (int(scan.name) for scan in spread(scans, 20, None, seed)):
            np.save(folder / f"{index}.npy", target[index])
            lines.append(f"{index}.npy,{target.plants[index]},{data.classes[target.labels[index]]}")
        (table := scratch / "labels.csv").write_text("\n".join(lines))
        tuned = finetune(run.run_dir, folder, table, scratch / f"tuned{seed}", up="z", notify=str)
        pair = {"before": SavedModel.open(run.run_dir), "after": SavedModel.open(tuned.model)}
        kept = read_kept_scans(pair["before"].path)
        predicted = {name: saved.labels(kept.held_out) for name, saved in pair.items()}
        scores.append(held_out_scores(predicted, kept.labels, pair["before"].card))
    return _means(scores)


def _means(scores: list[dict[str, float]]) -> dict[str, str]:
    return {name: f"{np.mean([each[name] for each in scores]):.1%}" for name in scores[0]}


TABLES = {
    "doubt": doubt_cells,
    "int8": int8_cells,
    "distill": distill_cells,
    "finetune": finetune_cells,
}


def rows(table: str, tasks: list[str], method: str, out: Path) -> Iterator[dict[str, str]]:
    for task in tasks:
        data = load_task(task, files.data_dir())
        requests = (
            Request(method=method, backbone="pointnet", budget="quick", seed=seed)
            for seed in range(FOLDS)
        )
        runs = [execute(plan_run(each, data), data, out, reuse=True) for each in requests]
        with TemporaryDirectory() as scratch:
            name = f"`{task}`" + (f" ({data.caveat})" if data.caveat else "")
            yield {"task": name} | TABLES[table](runs, data, Path(scratch))


def main() -> None:
    # As in the committed records: another thread count rounds differently, which moves the scores.
    torch.set_num_threads(1)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--method", default="dann_entropy")
    parser.add_argument("--out", type=Path, default="runs")
    for number, row in enumerate(rows(**vars(parser.parse_args()))):
        if not number:
            print(f"| {' | '.join(row)} |\n|---|{'--:|' * (len(row) - 1)}")
        print(f"| {' | '.join(row.values())} |", flush=True)


if __name__ == "__main__":
    main()
