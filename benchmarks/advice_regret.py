"""How many points the advice for an unlabelled target loses against the best model on offer.

python benchmarks/advice_regret.py FOLDER... [--no-plant-ids] [--cases]

The folders hold runs on labelled development tasks, with their outputs. The runs of one task,
backbone and seed are a case. The advice sees no label. It is then scored on the scans that were
adapted to, by accuracy or by a segmenter's mIoU.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import numpy as np

from da3d_bench.cli.tables import print_table
from da3d_bench.results import unlabelled
from da3d_bench.results.leaderboard.groups import BASELINE, grouped
from da3d_bench.results.load import find_runs
from da3d_bench.results.outputs import SplitOutputs, read_outputs
from da3d_bench.results.table import Table
from da3d_bench.results.unlabelled import Candidate, Recommendation, recommend

CLEARLY = 10
"""A model that scores this many points less than another is clearly the worse of the two."""


def points(candidate: Candidate) -> float:
    scores = candidate.run.record.metrics["target_train"]
    assert scores is not None
    return 100 * (scores.accuracy if scores.miou is None else scores.miou)


def name(candidate: Candidate) -> str:
    record = candidate.run.record
    return f"{record.method} {record.variant}".strip()


def where(candidate: Candidate) -> str:
    record = candidate.run.record
    return f"{name(candidate)} on {record.task}, {record.backbone}, seed {record.seed}"


def advised_cases(folders: list[Path], plant_ids: bool) -> list[Recommendation]:
    def blind(run_dir: Path) -> dict[str, SplitOutputs]:
        target = read_outputs(run_dir)["target_train"]
        plants = target.plants if plant_ids else target.names
        return {"target_train": replace(target, labels=np.empty(0), plants=plants)}

    runs = [run for folder in folders for run in find_runs(folder)[0]]
    runs = [run for run in runs if run.record.task_info.development]
    cases = grouped(runs, lambda run: (run.record.task, run.record.backbone, run.record.seed))
    with patch.object(unlabelled, "read_outputs", blind):
        advised = [recommend(own) for _, own in sorted(cases.items())]
    return [case for case in advised if case.baseline and len(case.candidates) > 1]


def regret_table(cases: list[Recommendation]) -> Table:
    regrets: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for case in cases:
        info, best = case.candidates[0].run.record.task_info, max(map(points, case.candidates))
        skew = "organs" if info.objective == "segmentation" else info.target_shares or "whole"
        choices = {"the advice": case.candidates[0], "never adapt": case.baseline}
        choices |= {f"always {name(c)}": c for c in case.candidates if name(c) != BASELINE}
        for rule, chosen in choices.items():
            assert chosen is not None
            for column in (skew, "all"):
                regrets[rule][column].append(best - points(chosen))
    skews = [*sorted(regrets["the advice"].keys() - {"all"}, key=_evenness), "all"]
    rows = [
        [rule, *(f"{fmean(own[s]):.1f}" if own[s] else "" for s in skews), f"{max(own['all']):.1f}"]
        for rule, own in regrets.items()
    ]
    rows.append(["cases", *(str(len(regrets["the advice"][skew])) for skew in skews), ""])
    return Table("Regret, in points", ["rule", *skews, "worst"], rows)


def _evenness(skew: str) -> tuple[int, str]:
    return (len(skew), skew) if ":" not in skew else (100 + int(skew.partition(":")[0]), skew)


def pairs_table(cases: list[Recommendation]) -> Table:
    """Each run beside its baseline alone, which is the choice that `adapt` faces."""
    gains = defaultdict(list)
    for case in cases:
        for each in case.candidates:
            if case.baseline and each is not case.baseline and each.change:
                gains[each.change.outlook].append(
                    (points(each) - points(case.baseline), where(each))
                )
    rows = []
    for outlook, own in sorted(gains.items()):
        values = np.array([gain for gain, _ in own])
        counts = len(own), (values >= CLEARLY).sum(), (values <= -CLEARLY).sum()
        rows.append([outlook, *map(str, counts), f"{values.mean():+.1f}"])
    passed_over = [pair for outlook, own in gains.items() if outlook != "better" for pair in own]
    notes = [
        f"{title}: {pair[0]:+.1f}, {pair[1]}."
        for title, pair in [
            ("Worst that was recommended", min(gains["better"], default=None)),
            (
                "Worst that `adapt` would save",
                min(gains["better"] + gains["unclear"], default=None),
            ),
            ("Best that was passed over", max(passed_over, default=None)),
        ]
        if pair
    ]
    header = ["looks", "runs", "clearly better", "clearly worse", "mean gain"]
    return Table(f"Each run against {BASELINE}", header, rows, notes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--no-plant-ids", action="store_true", help="Take each scan as a plant.")
    parser.add_argument("--cases", action="store_true", help="List every run's score and evidence.")
    given = parser.parse_args()
    if not (cases := advised_cases(given.folders, not given.no_plant_ids)):
        parser.error(f"No development task there has both {BASELINE} and another method.")
    for each in [c for case in cases for c in case.candidates if given.cases and c.change]:
        assert each.change is not None
        print(
            f"{points(each):5.1f} {each.change.evidence:+.3f} {each.change.outlook:9} {where(each)}"
        )
    print_table(regret_table(cases))
    print_table(pairs_table(cases))


if __name__ == "__main__":
    main()
