"""The board as one page. Its script draws everything from the data that is gathered here."""

import re
import shlex
from pathlib import Path
from statistics import median
from typing import Any

from da3d_bench.plugin.task import MAIN_TASK
from da3d_bench.results.leaderboard import sheets, wording
from da3d_bench.results.leaderboard.board import Board, Table
from da3d_bench.results.leaderboard.documents import GENERATED
from da3d_bench.results.leaderboard.rows import Row
from da3d_bench.results.leaderboard.sheets import Sheet
from da3d_bench.results.leaderboard.verdicts import Gain
from da3d_bench.results.scores import METRICS, UNKNOWN
from da3d_bench.results.webpage import data_url, render, script_json

_SCRIPTS = ("dom.js", "charts.js", "details.js", "table.js", "main.js")


def as_html(board: Board, papers: list[Sheet], folder: Path) -> str:
    pictures = {path.stem: path for path in sorted(folder.glob("*.png"))}
    not_run = {"task": MAIN_TASK, "notice": sheets.NOT_RUN, "sheet": sheets.TABLE_3}
    selecting = f"da3d-bench leaderboard --selector {shlex.quote(board.selector or '')}"
    data = {
        "notRun": not_run if sheets.lacks_paper_task(board) else None,
        "afterwards": [selecting] if board.selector else [],
        "tables": [_table(table, board, pictures) for table in board.tables],
        "papers": papers,
        "notes": board.notes,
        "legend": wording.LEGEND,
    }
    return render("leaderboard.html", generated=GENERATED, data=script_json(data), scripts=_SCRIPTS)


def _table(table: Table, board: Board, pictures: dict[str, Path]) -> dict[str, Any]:
    record, info = table.sample, table.sample.task_info
    picture = pictures.get(record.task)
    other = "accuracy" if info.metric != "accuracy" else "balanced_accuracy"
    return {
        "anchor": re.sub(r"\W+", "-", table.name).strip("-"),
        "name": table.name,
        "caveats": table.caveats,
        "development": info.development,
        "summary": info.summary,
        "terms": wording.terms(table, board),
        "findings": wording.findings(table),
        "notes": table.notes,
        "metric": METRICS[info.metric],
        "otherMetric": METRICS[other],
        "classes": [*info.classes, UNKNOWN],
        "domains": {"Source": info.source, "Target": info.target},
        "fingerprints": {"Source": record.data.source, "Target": record.data.target},
        "picture": picture and data_url(picture.read_bytes(), "image/png"),
        "sheets": sheets.side_sheets(table) + sheets.regret_sheets(table),
        "rows": [_row(row, info.metric, other) for row in table.rows],
    }


def _row(row: Row, metric: str, other: str) -> dict[str, Any]:
    cell = row.cell
    trained = [entry.record for entry in cell.counted if cell.backbone]
    seconds = [record.timing.total for record in trained if record.timing]
    hardware = {record.environment.hardware for record in trained if record.environment}
    records = [entry.record for entry in cell.entries] + cell.failed
    # Under a selector, a cell's seeds may have run with different options.
    keys = [str(record.overrides) for record in records]
    samples = dict(zip(keys, records, strict=True))
    commands = {key: wording.command(record) for key, record in samples.items()}
    places = [list(commands).index(key) for key in keys]
    seeds = [
        {
            "seed": entry.record.seed,
            "fold": entry.record.fold,
            "score": wording.percent(entry.score),
            "step": entry.step,
            "note": "collapsed" * (entry in row.collapsed)
            or "not counted: incomplete round" * (entry not in cell.counted),
        }
        for entry in cell.entries
    ]
    seeds += [{"seed": r.seed, "fold": r.fold, "note": f"failed: {r.error}"} for r in cell.failed]
    return {
        "backbone": cell.backbone,
        "method": cell.method,
        "options": cell.options,
        "reference": cell.reference,
        "rank": row.rank,
        "nearBest": row.near_best,
        "score": _percent(row.score),
        "interval": row.interval and [_percent(end) for end in row.interval],
        "intervalText": wording.interval(row),
        "other": _percent(row.mean(other)),
        "f1": _percent(row.mean("macro_f1")),
        "transductive": _percent(row.mean(metric, "target_train")),
        "source": _percent(row.mean(metric, "source_val")),
        "oracle": _percent(row.oracle),
        "gapClosed": _percent(row.gap_closed),
        "gains": {name: _gain(gain) for name, gain in row.gains.items()},
        "verdict": wording.verdict(row),
        "flags": wording.flags(row),
        "counted": len(cell.counted),
        "seconds": round(median(seconds), 1) if seconds else None,
        "parameters": trained[0].parameters if trained else None,
        "hardware": ", ".join(sorted(hardware)),
        "confusion": row.confusion,
        "seeds": [seed | {"command": place} for seed, place in zip(seeds, places, strict=True)],
        "commands": list(commands.values()),
    }


def _gain(gain: Gain) -> dict[str, Any]:
    return {
        "mean": _percent(gain.mean),
        "margin": _percent(gain.margin),
        "text": wording.gain(gain),
        "t": wording.p_value(gain.p_t),
        "wilcoxon": wording.p_value(gain.p_wilcoxon),
        "verdict": gain.verdict,
        "harm": f"{gain.harmed}/{gain.pairs}",
    }


def _percent(value: float | None) -> float | None:
    return None if value is None else round(100 * value, 1) + 0.0
