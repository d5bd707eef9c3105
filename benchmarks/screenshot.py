"""Take the README's screenshot of a leaderboard page. Needs playwright and Chromium on the PATH.

python benchmarks/screenshot.py leaderboard/index.html docs/images/leaderboard.png
"""

import shutil
from pathlib import Path

import click
from playwright.sync_api import sync_playwright


@click.command()
@click.argument("page", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("image", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--task", default="", help="The view to open, as in the page's address after #.")
@click.option("--width", default=1280, show_default=True, help="390 is a phone's.")
@click.option("--height", default=900, show_default=True, help="0 takes the whole page.")
@click.option("--scale", default=1.0, show_default=True, help="Image pixels for each page pixel.")
@click.option("--dark", is_flag=True)
def main(
    page: Path, image: Path, task: str, width: int, height: int, scale: float, dark: bool
) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(
            viewport={"width": width, "height": height or 900},
            device_scale_factor=scale,
            color_scheme="dark" if dark else "light",
        )
        tab.on("pageerror", lambda error: click.echo(error.stack, err=True))
        tab.goto(f"{page.resolve().as_uri()}#{task}")
        tab.screenshot(path=image, full_page=not height)
        browser.close()


if __name__ == "__main__":
    main()
