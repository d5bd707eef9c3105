import random
import struct
from contextlib import suppress

import numpy as np
import pytest

from da3d_bench.data.readers import surface_points
from da3d_bench.errors import Da3dError
from tests.readers.fuzz import mutate
from tests.readers.scans import scan_from

# A square of side 2 at height 0.5, whose triangles spell one shared corner in two ways.
TRIANGLES = [[2, 0, 0.5, 0, 0, 0.5, 2, 2, 0.5], [2, 2, 0.5, -0.0, 0, 0.5, 0, 2, 0.5]]
FACET = (
    "facet normal 0 0 1\n outer loop\n" + "  vertex {:e} {:e} {:e}\n" * 3 + " endloop\nendfacet\n"
)
TEXT = f"solid leaf\n{''.join(FACET.format(*row) for row in TRIANGLES)}endsolid leaf\n".encode()
BODY = b"\2\0\0\0" + b"".join(struct.pack("<12fH", 0, 0, 1, *row, 0) for row in TRIANGLES)
FILES = {
    "binary": bytes(80) + BODY,
    "binary that starts like text": b"solid leaf".ljust(80) + BODY,
    "text": TEXT,
    "text from Windows": b"\xef\xbb\xbf" + TEXT.upper().replace(b"\n", b"\r\n"),
    "text with decimal commas": TEXT.replace(b".", b","),
}


@pytest.mark.parametrize("form", FILES)
def test_stl_is_a_mesh_with_joined_corners(form):
    scan = scan_from(FILES[form], "leaf.stl")
    assert scan.points.tolist() == [[2, 0, 0.5], [0, 0, 0.5], [2, 2, 0.5], [0, 2, 0.5]]
    assert scan.faces.tolist() == [[0, 1, 2], [2, 1, 3]]
    np.testing.assert_allclose(surface_points(scan).mean(0), [1, 1, 0.5], atol=0.02)


@pytest.mark.parametrize("form", FILES)
def test_stl_that_is_cut_anywhere_is_refused(form):
    for size in range(len(FILES[form]) - 8):
        with pytest.raises(Da3dError):
            scan_from(FILES[form][:size], "leaf.stl")


@pytest.mark.parametrize("form", FILES)
def test_mutated_stl_gives_finite_points_or_a_refusal(form):
    chance = random.Random(form)
    for _ in range(40):
        with suppress(Da3dError):
            assert np.isfinite(scan_from(mutate(FILES[form], chance), "leaf.stl").points).all()
