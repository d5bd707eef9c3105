"""Draw a few source and target clouds of each task, for the leaderboard's page.

python benchmarks/draw_tasks.py leaderboard sim_pheno4d organs_sim_maize

A domain is drawn only if its licence puts no condition on a picture, as for generated scans.
"""

from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from da3d_bench.data.clouds import CloudSet, evenly
from da3d_bench.data.pictures import BACKGROUND, side_view
from da3d_bench.data.subject import load_subject

FREE_LICENCES = ("MIT", "CC0")
SCANS, SIZE, MARGIN = 4, 150, 40


def strip(clouds: CloudSet) -> np.ndarray:
    """Scans from across the classes, side by side, with organs in their colours."""
    shown = np.argsort(clouds.labels, kind="stable")[evenly(len(clouds), SCANS)]
    organs = clouds.labels_of_points if clouds.point_labels is not None else lambda _: None
    return np.hstack([side_view(clouds[n], SIZE, organs(n), clouds.classes) for n in shown])


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("tasks", nargs=-1, required=True)
def main(folder: Path, tasks: tuple[str, ...]) -> None:
    for task in tasks:
        domains = load_subject(task).domains
        free = {role: clouds for role, clouds in domains.items() if clouds.licence in FREE_LICENCES}
        if not free:
            click.echo(f"{task} gets no picture, since neither domain's licence allows one.")
            continue
        width, height = MARGIN + SCANS * SIZE, len(free) * SIZE
        figure = Figure((width / 100, height / 100), 100, facecolor=str(BACKGROUND / 255))
        for row, (role, clouds) in enumerate(reversed(free.items())):
            figure.figimage(strip(clouds), MARGIN, row * SIZE)
            middle = MARGIN / 2 / width, (row + 0.5) / len(free)
            figure.text(*middle, role, size=17, rotation=90, ha="center", va="center")
        figure.savefig(path := folder / f"{task}.png")
        # The page embeds every picture, so few colours keep it small.
        Image.open(path).convert("RGB").quantize(64).save(path, optimize=True)
        click.echo(path)


if __name__ == "__main__":
    main()
