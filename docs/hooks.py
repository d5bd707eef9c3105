"""Puts the published leaderboard into the site, and makes its search work from disk."""

import json
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

DOCS = Path(__file__).parent


def on_files(files: Files, config: MkDocsConfig) -> Files:
    page = DOCS.parent / "leaderboard" / "index.html"
    files.append(File.generated(config, "published.html", abs_src_path=str(page)))

    worker = next(f for f in files if Path(f.src_uri).match("workers/search.*.js"))
    script = (DOCS / "search.js").read_text(encoding="utf-8")
    content = f"const WORKER_CODE = {json.dumps(worker.content_string)};\n{script}"
    # The name tells the offline plugin not to fetch a script of its own from the web.
    files.append(File.generated(config, "assets/iframe-worker.js", content=content))
    return files
