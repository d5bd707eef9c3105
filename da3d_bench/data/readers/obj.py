"""Wavefront OBJ: the `v` lines, and the `f` lines of a mesh with few vertices."""

import re
from collections.abc import Iterator

import numpy as np

from da3d_bench.data.readers.lines import Lines
from da3d_bench.data.readers.mesh import FEW_VERTICES, triangles
from da3d_bench.data.readers.rows import Dialect, RowParser
from da3d_bench.data.readers.scan import RawScan, Source, check_count, damaged

_OTHER_LINES = re.compile(rb"^(?![ \t]*v[ \t]).+", re.M)
_DECLARED = re.compile(rb"^# Vertices: (\d{1,18})\s*$", re.M)


def read(source: Source) -> RawScan:
    lines = Lines(source.stream)
    declared = _DECLARED.search(lines.peek(1024))  # MeshLab's comment
    parts, count, last = [np.empty((0, 3))], 0, b""
    blocks: list[tuple[bytes, int, int]] = []
    while True:
        first = lines.number
        if not (block := lines.take().removeprefix(b"\xef\xbb\xbf")):
            break
        if count < FEW_VERTICES:
            blocks.append((block, first, count))
        parts.append(_vertices(block, first))
        count, last = count + len(parts[-1]), block
        check_count(count)
    words = last[last.rfind(b"\n") + 1 :].split()
    if (words[:1] in ([b"v"], [b"f"]) and len(words) < 4) or (
        declared and count < int(declared[1])
    ):
        raise damaged("it ends before its vertices or faces do, so it is cut short")
    polygons = [] if count >= FEW_VERTICES else [p for block in blocks for p in _polygons(*block)]
    return RawScan(np.concatenate(parts), triangles(polygons, count))


def _vertices(block: bytes, first_line: int) -> np.ndarray:
    """Other lines are emptied, not removed, so that messages give the right line."""
    block = _OTHER_LINES.sub(b"", block)
    words = block.lstrip()[:1024].partition(b"\n")[0].partition(b"#")[0].split()
    if not words:
        return np.empty((0, 3))
    dialect = Dialect(" ", "," if b"," in block and b"." not in block else ".")
    return RowParser(dialect, max(len(words), 4), [1, 2, 3], ragged=True).parse(block, first_line)


def _polygons(block: bytes, first_line: int, vertices: int) -> Iterator[list[int]]:
    """Corners count from 1, or backwards from the latest vertex if negative."""
    for number, line in enumerate(block.split(b"\n"), first_line):
        keyword, *words = line.partition(b"#")[0].rstrip(b"\\\r").split() or [b""]
        vertices += keyword == b"v"
        if keyword == b"f":
            try:
                corners = [int(word.partition(b"/")[0]) for word in words]
            except ValueError:
                raise damaged(f"the face on line {number:,} is cut or damaged") from None
            yield [corner + vertices if corner < 0 else corner - 1 for corner in corners]
