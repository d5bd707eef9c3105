"""The board as one page. Its script draws everything from the data that is gathered here."""

import re
import shlex
from pathlib import Path
from statistics import median
from typing import Any

from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.board import Board, Ranking
from da3d_bench.results.leaderboard.columns import Column, columns, shown_score, side_metrics
from da3d_bench.results.leaderboard.documents import GENERATED
from da3d_bench.results.leaderboard.side_tables import published, regret_tables, side_tables
from da3d_bench.results.leaderboard.standings import Standing
from da3d_bench.results.leaderboard.verdicts import Gain
from da3d_bench.results.scores import UNKNOWN
from da3d_bench.results.table import Table
from da3d_bench.results.webpage import data_url, render, script_json

_SCRIPTS = ("dom.js", "charts.js", "details.js", "ranking.js", "main.js")
_COLUMNS = (
    *("backbone", "method", "options", "reference", "rank", "near_best", "seeds", "verdict"),
    *("score", "low", "high", "interval", "target_train", "source_val", "oracle", "gap_closed"),
)


def html_file(board: Board, papers: list[Table], folder: Path) -> str:
    pictures = {path.stem: path for path in sorted(folder.glob("*.png"))}
    selecting = f"da3d-bench leaderboard --selector {shlex.quote(board.selector or '')}"
    data = {
        "afterwards": [selecting] if board.selector else [],
        "rankings": [_ranking(ranking, board, pictures) for ranking in board.rankings],
        "papers": papers,
        "notes": board.notes,
        "legend": wording.legend(board),
    }
    return render("leaderboard.html", generated=GENERATED, data=script_json(data), scripts=_SCRIPTS)


def _ranking(ranking: Ranking, board: Board, pictures: dict[str, Path]) -> dict[str, Any]:
    record, info = ranking.sample, ranking.sample.task_info
    picture = pictures.get(record.task)
    every, side = columns(ranking), side_metrics(ranking)
    shown = {name: every[name] for name in (*_COLUMNS, *side)}
    return {
        "anchor": re.sub(r"\W+", "-", ranking.name).strip("-"),
        "name": ranking.name,
        "caveats": ranking.caveats,
        "development": info.development,
        "summary": info.summary,
        "terms": wording.terms(ranking, board),
        "findings": wording.findings(ranking),
        "notes": ranking.notes,
        "headings": {name: column.heading for name, column in shown.items()},
        "segments": ranking.segments,
        "specimen": info.specimen,
        "sideMetrics": side,
        "classes": [*info.classes, UNKNOWN],
        "domains": {"Source": info.source, "Target": info.target},
        "fingerprints": {"Source": record.data.source, "Target": record.data.target},
        "picture": picture and data_url(picture.read_bytes(), "image/png"),
        "sideTables": side_tables(ranking) + regret_tables(ranking),
        "published": published(ranking),
        "rows": [_row(row, shown) for row in ranking.rows],
    }


def _row(row: Standing, shown: dict[str, Column]) -> dict[str, Any]:
    group = row.group
    trained = [run.record for run in group.counted if group.backbone]
    seconds = [record.timing.total for record in trained if record.timing]
    hardware = {record.environment.hardware for record in trained if record.environment}
    records = [run.record for run in group.runs] + group.failed
    # Under a selector, a group's seeds may have run with different options.
    keys = [str(record.overrides) for record in records]
    samples = dict(zip(keys, records, strict=True))
    commands = {key: wording.command(record) for key, record in samples.items()}
    places = [list(commands).index(key) for key in keys]
    seeds = [
        {
            "seed": run.record.seed,
            "fold": run.record.fold,
            "score": wording.percent(run.score),
            "step": run.step,
            "note": "collapsed" * (run in row.collapsed)
            or "not counted: incomplete round" * (run not in group.counted),
        }
        for run in group.runs
    ]
    seeds += [{"seed": r.seed, "fold": r.fold, "note": f"failed: {r.error}"} for r in group.failed]
    return {
        **{name: _value(name, column.value(row)) for name, column in shown.items()},
        "gains": {name: _gain(gain) for name, gain in row.gains.items()},
        "flags": wording.flags(row),
        "seconds": round(median(seconds), 1) if seconds else None,
        "parameters": trained[0].parameters if trained else None,
        "hardware": ", ".join(sorted(hardware)),
        "confusion": row.confusion,
        "runs": [seed | {"command": place} for seed, place in zip(seeds, places, strict=True)],
        "commands": list(commands.values()),
    }


def _value(name: str, value: Any) -> Any:
    return float(shown_score(name, value)) + 0.0 if isinstance(value, float) else value


def _gain(gain: Gain) -> dict[str, Any]:
    return {
        "mean": _percent(gain.mean),
        "margin": _percent(gain.margin),
        "text": wording.gain(gain),
        "t": wording.p_value(gain.p_t),
        "verdict": gain.verdict,
        "harm": wording.harm(gain),
    }


def _percent(value: float | None) -> float | None:
    return None if value is None else round(100 * value, 1) + 0.0
