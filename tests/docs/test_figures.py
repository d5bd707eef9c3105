"""The docs' tables of results, against the committed records."""

import re
from pathlib import Path
from statistics import fmean

import pytest

from da3d_bench.results.leaderboard.paper import Layout, paper_tables
from da3d_bench.results.leaderboard.publish import read_board

ROOT = Path(__file__).parents[2]
HARD_TASKS = ("plant3d_stress", "plant3d_age", "plant3d_soil")


def metric_of(ranking):
    return "hos" if ranking.sample.task_info.setting == "open" else "balanced_accuracy"


@pytest.fixture(scope="module")
def measured():
    """By the kind of table, then by a row's name and a column's."""
    board = read_board(ROOT / "leaderboard")
    scores, regrets = {}, {}
    for table in board.rankings:
        for row in table.rows:
            scores[table.name, row.group.backbone, row.group.method] = row.mean(metric_of(table))
        regrets |= {(regret.selector, table.name): regret.mean for regret in table.regrets}
    on_pointnet = {(task, m): score for (task, b, m), score in scores.items() if b == "pointnet"}
    means = {
        (backbone, method): fmean(scores[task, backbone, method] for task in HARD_TASKS)
        for task, backbone, method in scores
        if task == HARD_TASKS[0]
    }
    by_method = {(method, task): score for (task, method), score in on_pointnet.items()}
    by_method |= {(m, "mean"): mean for (b, m), mean in means.items() if b == "pointnet"}
    kinds = {"method": by_method, "task": on_pointnet, "backbone": means, "selector": regrets}
    texts = {kind: {k: f"{100 * v:.1f}" for k, v in of.items()} for kind, of in kinds.items()}

    texts["segmenter"] = {
        (row.group.method, ranking.name): f"{100 * row.score:.1f}"
        for ranking in board.rankings + read_board(ROOT / "benchmarks/development").rankings
        for row in ranking.rows
        if ranking.sample.task_info.objective == "segmentation" and not row.group.options
    }

    sensors = [ranking for ranking in board.rankings if ranking.name == "sydney_dales"]
    rankings = read_board(ROOT / "benchmarks/hard_tasks").rankings + sensors
    for backbone, title in [("dinov2", ", which is pretrained"), ("pointnet", "")]:
        own = {
            (row.group.method, ranking.name): row.mean(metric_of(ranking))
            for ranking in rankings
            for row in ranking.rows
            if row.group.backbone == backbone
        }
        methods = [method for method, task in own if task == HARD_TASKS[0]]
        own |= {(m, "mean"): fmean(own[m, task] for task in HARD_TASKS) for m in methods}
        texts[f"on `{backbone}`{title}"] = {key: f"{100 * v:.1f}" for key, v in own.items()}

    classified = read_board(ROOT / "leaderboard", tasks=HARD_TASKS)
    gains, backbone = paper_tables(classified, Layout())[1], None
    for position, (label, _, gain, *_) in enumerate(gains.rows):
        backbone, method = gains.sections.get(position, backbone), label.split()[0]
        if backbone == "pointnet":
            texts["method"][method, "gain"] = gain
        if method == "plant_adapt":
            texts["backbone"][backbone, "gain"] = gain
    return texts


def tables(page):
    for text in re.findall(r"(?:^\|.*\n)+", (ROOT / page).read_text("utf-8"), re.MULTILINE):
        yield [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]


def name_in(cell):
    return match[1] if (match := re.search(r"`(\w+)`", cell)) else cell


@pytest.mark.parametrize(("page", "least"), [("README.md", 33), ("docs/findings.md", 180)])
def test_every_figure_in_a_table_of_results_is_that_of_the_records(measured, page, least):
    printed = [
        (measured[header[0]], (name_in(row[0]), name_in(heading)), cell)
        for header, _, *rows in tables(page)
        if header[0] in measured
        for row in rows
        for heading, cell in zip(header[1:], row[1:], strict=True)
        if cell
        and heading != "the method made for it"
        and (header[0], heading) != ("segmenter", "gain")
    ]
    assert len(printed) >= least
    assert [(key, cell, of[key]) for of, key, cell in printed if cell != of[key]] == []
