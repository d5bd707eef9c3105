"""Only a run that follows a published protocol carries its name."""

from dataclasses import replace

import pytest
from msgspec import structs

from da3d_bench.data.splits import split
from da3d_bench.plugin import Domain, PublishedProtocol, Task, hookimpl
from da3d_bench.results.leaderboard.board import build_board
from da3d_bench.results.leaderboard.paper import Layout, paper_tables
from da3d_bench.results.load import read_run
from da3d_bench.results.protocol import protocol_steps, rejudged, reselected
from da3d_bench.results.record import write_record
from da3d_bench.training.plan import Request, plan_run
from da3d_bench.training.records import base_record
from da3d_plugins.tasks.pointda import PROTOCOL
from tests.results.factory import DOMAIN, INFO, as_runs, make_record
from tests.training.toy import toy_task


def recorded(protocol, method="source_only", **changes):
    def official(clouds):
        meta = [{"split": ("test", "val", "train", "train")[n % 4]} for n in range(len(clouds))]
        return replace(clouds, meta=meta, plants=clouds.names)

    toy = toy_task()
    data = toy_task(source=official(toy.source), target=official(toy.target), protocol=protocol)
    plan = plan_run(Request(method=method, backbone="pointnet", **changes), data)
    return base_record(plan, data, split(data, 0))


def test_pointda_has_the_settings_of_defrec():
    # ShapeNet's and ModelNet's training scans, less the fifth that validates.
    assert protocol_steps(PROTOCOL, 13_904, 3347, 32) == 15_600
    record = recorded(PROTOCOL, "defrec_pcm")
    theirs = {"label_smoothing": 0, "scale": 0, "noise": 0.01, "noise_limit": 0.02}
    theirs |= {"joint_pass": False, "balance_classes": False, "lr": 1e-3, "weight_decay": 5e-5}
    assert theirs.items() <= record.config.training.items()
    assert (record.config.method["weight"], record.overrides) == (5, {})
    assert (record.config.budget, record.task_info.protocol) == ("published", "PointDA-10")


@pytest.mark.parametrize(
    ("changes", "departure"),
    [
        ({}, None),
        ({"points": 64, "options": {"width": 0.5, "weight": 3, "lr": 1e-3}}, None),
        ({"steps": 5}, "steps"),
        ({"points": 128}, "points"),
        ({"batch_size": 2}, "batch_size"),
        ({"selector": "last"}, "selector"),
        ({"options": {"balance_classes": True, "lr": 0.1}}, "balance_classes, lr"),
        ({"holdout": False}, "splits"),
    ],
)
def test_new_and_released_records_are_judged_alike(plugins, changes, departure):
    protocol = PublishedProtocol("Theirs", 64, 3, 4, "source_val", "accuracy")

    class Hooks:
        @hookimpl
        def register_tasks(self, register):
            register("toy", "For a test", Task(Domain("a"), Domain("b"), protocol=protocol))

    plugins.add(Hooks(), "a test")
    new = recorded(protocol, "dann", **changes)
    released = structs.replace(
        new,
        schema=1,
        config=structs.replace(new.config, budget="published"),
        task_info=structs.replace(new.task_info, protocol="Theirs"),
        notes=[],
    )
    for record in (new, rejudged(released)):
        named = record.config.budget, record.task_info.protocol
        assert named == (("custom", None) if departure else ("published", "Theirs"))
        notes = [note for note in record.notes if "protocol" in note]
        assert [note.split(" in its ")[1] for note in notes] == [f"{departure}."] * bool(departure)


def test_another_selector_on_the_leaderboard_departs_too():
    record = recorded(PROTOCOL)
    names = [reselected(record, name).task_info.protocol for name in (None, "source_val", "bnm")]
    assert names == ["PointDA-10", "PointDA-10", None]


def test_a_short_released_run_is_never_averaged_with_a_full_one(tmp_path):
    domain = structs.replace(DOMAIN, plants=DOMAIN.scans)
    info = structs.replace(INFO, protocol="PointDA-10", source=domain, target=domain)
    full = make_record(task="pointda_m2s", task_info=info, fold=None)
    short = make_record(task="pointda_s2m", task_info=info, fold=None, config={"steps": 5})
    write_record(structs.replace(short, schema=1), tmp_path)
    board = build_board([*as_runs([full]), read_run(tmp_path)])
    tables = paper_tables(board, Layout())
    assert [(len(t.header), "protocol" in t.title) for t in tables] == [(5, True), (5, False)]
