from pathlib import Path

import pytest

from da3d_bench.results.leaderboard.paper import Layout, paper_tables
from da3d_bench.results.leaderboard.publish import read_board, render_pages

BENCHMARKS = ("development", "hard_tasks", "plant_adapt", "pretrained")


@pytest.mark.parametrize("name", ["leaderboard", *(f"benchmarks/{name}" for name in BENCHMARKS)])
def test_the_committed_pages_match_the_committed_records(name):
    folder = Path(__file__).parents[2] / name
    board = read_board(folder)
    assert board.notes == []
    pages = render_pages(board, folder, paper_tables(board, Layout()))
    stale = [page for page in pages if (folder / page).read_text(encoding="utf-8") != pages[page]]
    assert stale == [], f"Run: da3d-bench leaderboard {name}"
