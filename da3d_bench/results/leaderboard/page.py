"""The board as one page. Its script draws everything from the data that is gathered here."""

import shlex
from itertools import chain
from pathlib import Path
from typing import Any

from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.answers import Answer, answer, answers, decided, topics
from da3d_bench.results.leaderboard.board import Board, Ranking
from da3d_bench.results.leaderboard.columns import Column, columns, shown_score, side_metrics
from da3d_bench.results.leaderboard.documents import GENERATED
from da3d_bench.results.leaderboard.groups import BASELINE
from da3d_bench.results.leaderboard.regrets import regret_tables
from da3d_bench.results.leaderboard.side_tables import published, side_tables
from da3d_bench.results.leaderboard.standings import Standing
from da3d_bench.results.leaderboard.verdicts import Gain
from da3d_bench.results.scores import UNKNOWN
from da3d_bench.results.table import Table
from da3d_bench.results.webpage import data_url, render, script_json

_SCRIPTS = ("dom.js", "view.js", "charts.js", "details.js", "ranking.js", "main.js")
_COLUMNS = (
    *("backbone", "method", "options", "reference", "rank", "seeds", "verdict"),
    *("score", "low", "high", "interval", "target_train", "source_val", "oracle", "gap_closed"),
)


def html_file(board: Board, papers: list[Table], folder: Path) -> str:
    pictures = {path.stem: path for path in sorted(folder.glob("*.png"))}
    selecting = f"da3d-bench leaderboard --selector {shlex.quote(board.selector or '')}"
    in_order = [*chain.from_iterable(topics(board.rankings)), *board.rankings]
    in_order.sort(key=lambda ranking: ranking.sample.task_info.development)
    data = {
        "afterwards": [selecting] if board.selector else [],
        "rankings": [_ranking(ranking, board, folder, pictures) for ranking in board.rankings],
        "answers": [_answer(found, folder) for found in answers(board)],
        "groups": list(dict.fromkeys(map(_group, in_order))),
        "decided": decided(board.rankings),
        "papers": papers,
        "regrets": [t for own in topics(board.rankings) if own[1:] for t in regret_tables(own)],
        "about": wording.descriptions(board),
        "star": wording.STAR,
        "notes": board.notes,
        "legend": wording.legend(board),
    }
    return render("leaderboard.html", generated=GENERATED, data=script_json(data), scripts=_SCRIPTS)


def _group(ranking: Ranking) -> str:
    return ranking.topic + ": development tasks" * ranking.sample.task_info.development


def _answer(found: Answer, folder: Path) -> dict[str, Any]:
    rows = list(found.evidence.lines)
    return {
        "topic": found.topic,
        "findings": found.paragraphs(folder),
        "basis": found.basis,
        "subject": rows.index(found.subject) if found.subject else None,
        "rows": [
            {
                **{key: getattr(row.group, key) for key in ("backbone", "method", "options")},
                "reference": row.group.reference,
                "score": _percent(row.score),
                "gains": {name: _gain(row.gains[name]) for name in {BASELINE} & {*row.gains}},
            }
            for row in rows
        ],
    }


def _ranking(
    ranking: Ranking, board: Board, folder: Path, pictures: dict[str, Path]
) -> dict[str, Any]:
    record, info = ranking.sample, ranking.sample.task_info
    picture = pictures.get(record.task)
    every, side = columns(ranking), side_metrics(ranking)
    shown = {name: every[name] for name in (*_COLUMNS, *side)}
    return {
        "name": ranking.name,
        "caveats": ranking.caveats,
        "development": info.development,
        "summary": info.summary,
        "terms": wording.terms(ranking, board),
        "group": _group(ranking),
        "findings": answer([ranking]).paragraphs(folder),
        "decided": decided([ranking]),
        "notes": ranking.notes,
        "headings": {name: column.heading for name, column in shown.items()},
        "segments": ranking.segments,
        "specimen": info.specimen,
        "sideMetrics": side,
        "classes": [*info.classes, UNKNOWN],
        "domains": {"Source": info.source, "Target": info.target},
        "fingerprints": {"Source": record.data.source, "Target": record.data.target},
        "picture": picture and data_url(picture.read_bytes(), "image/png"),
        "sideTables": side_tables(ranking),
        "regrets": regret_tables([ranking]),
        "published": published(ranking),
        "rows": [_row(row, shown) for row in ranking.rows],
    }


def _row(row: Standing, shown: dict[str, Column]) -> dict[str, Any]:
    group = row.group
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
        "starred": row.starred,
        "seconds": group.seconds and round(group.seconds, 1),
        "parameters": group.parameters,
        "hardware": ", ".join(sorted(group.machines)),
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
        "seeds": gain.pairs,
    }


def _percent(value: float | None) -> float | None:
    return None if value is None else round(100 * value, 1) + 0.0
