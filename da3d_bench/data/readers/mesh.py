"""Meshes: polygons to triangles, and points on their surface."""

import sys
from collections.abc import Sequence
from itertools import chain, islice

import numpy as np

from da3d_bench.data.readers.lines import Lines
from da3d_bench.data.readers.scan import RawScan, cut_short, damaged

FEW_VERTICES = 16_384
"""From here on, a mesh's vertices describe its surface well enough by themselves."""
SURFACE_POINTS = 32_768


def text_polygons(lines: Lines, count: int, lists_before: Sequence[bool] = ()) -> list[list[int]]:
    """Lines of a length and so many corners, after the given scalars (False) and lists (True)."""
    polygons = []
    for words in islice(lines.words(), min(count, sys.maxsize)):
        try:
            at = 0
            for is_list in lists_before:
                at += 1 + (int(words[at]) if is_list else 0)
            polygons.append([int(words[at + 1 + corner]) for corner in range(int(words[at]))])
        except (ValueError, IndexError):
            raise damaged(f"the face on line {lines.number - 1:,} is cut or damaged") from None
    if len(polygons) < count:
        raise cut_short(count, "faces")
    return polygons


def triangles(polygons: Sequence[Sequence[int]], vertices: int) -> np.ndarray | None:
    """Each polygon as a fan of triangles."""
    if not all(0 <= corner < vertices for corner in chain.from_iterable(polygons)):
        raise damaged(f"a face refers to a vertex that is not among its {vertices:,}")
    fans = [
        (corners[0], corners[middle], corners[middle + 1])
        for corners in polygons
        for middle in range(1, len(corners) - 1)
    ]
    return np.array(fans, np.int64) if fans else None


def surface_points(scan: RawScan, seed: int = 0) -> np.ndarray:
    """The scan's points; for a mesh with few vertices, topped up evenly from its surface.

    A file whose faces leave most vertices unused is a point cloud, and stays as it is.
    """
    return surface_sample(scan, seed)[0]


def surface_sample(scan: RawScan, seed: int = 0) -> tuple[np.ndarray, np.ndarray | slice]:
    """`surface_points`, and for each the vertex whose label it takes: its face's nearest corner."""
    if scan.faces is None or 2 * len(np.unique(scan.faces)) < len(scan.points):
        return scan.points, slice(None)
    corners = scan.points[scan.faces]
    edges = corners[:, 1:] - corners[:, :1]
    with np.errstate(all="ignore"):
        area = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1)
    if not 0 < area.sum() < np.inf:
        return scan.points, slice(None)
    random = np.random.default_rng(seed)
    chosen = random.choice(len(area), SURFACE_POINTS - len(scan.points), p=area / area.sum())
    weights = random.random((len(chosen), 2))
    outside = weights.sum(axis=1) > 1
    weights[outside] = 1 - weights[outside]
    sampled = corners[chosen, 0] + np.einsum("ne,ned->nd", weights, edges[chosen])
    nearest = np.square(corners[chosen] - sampled[:, None]).sum(axis=2).argmin(axis=1)
    vertices = np.concatenate([np.arange(len(scan.points)), scan.faces[chosen, nearest]])
    return np.concatenate([scan.points, sampled]), vertices
