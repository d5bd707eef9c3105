"""Puts the published leaderboard into the site."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files


def on_files(files: Files, config: MkDocsConfig) -> Files:
    page = Path(__file__).parents[1] / "leaderboard" / "index.html"
    files.append(File.generated(config, "published.html", abs_src_path=str(page)))
    return files
