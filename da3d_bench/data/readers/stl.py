"""STL, binary or ASCII. Each triangle repeats its corners, so equal corners are joined."""

import re

import numpy as np

from da3d_bench.data.readers.lines import Lines
from da3d_bench.data.readers.mesh import FEW_VERTICES
from da3d_bench.data.readers.records import check_nothing_follows, read_records, remaining_chunks
from da3d_bench.data.readers.scan import RawScan, Source, check_count, cut_short, damaged

_HEADER_BYTES = 84
_TRIANGLE_BYTES = 50
_CORNER_FIELDS = [(offset, np.dtype("<f4")) for offset in range(12, 48, 4)]
_OTHER_LINES = re.compile(rb"^(?![ \t]*vertex[ \t]).+", re.M | re.I)


def read(source: Source) -> RawScan:
    header = source.stream.read(_HEADER_BYTES)
    count = int.from_bytes(header[80:], "little")
    # Some binary files start with `solid` too, but their count ends in a byte that is not text.
    if b"solid" in header[:16].lower() and min(header[80:], default=9) >= ord("\t"):
        source.stream.seek(0)
        corners = _text_corners(Lines(source.stream))
    else:
        if count * _TRIANGLE_BYTES > source.bytes_left:
            raise cut_short(count, "triangles")
        check_count(3 * count)
        corners = read_records(source, count, _TRIANGLE_BYTES, _CORNER_FIELDS).reshape(-1, 3)
        check_nothing_follows(remaining_chunks(source))
    corners += 0.0  # Turns -0.0 into 0.0, so that equal corners have equal bytes.
    _, first, places = np.unique(corners.view("V24")[:, 0], return_index=True, return_inverse=True)
    kept = np.sort(first)
    faces = (
        np.searchsorted(kept, first)[places].reshape(-1, 3) if len(kept) < FEW_VERTICES else None
    )
    return RawScan(corners[kept], faces)


def _text_corners(lines: Lines) -> np.ndarray:
    from da3d_bench.data.readers.rows import Dialect, RowParser

    parts, count, ending = [np.empty((0, 3))], 0, b""
    while True:
        first_line = lines.number
        if not (block := lines.take()):
            break
        ending = block.rstrip(b"\0\x1a \t\r\n").rpartition(b"\n")[2] or ending
        # Other lines are emptied, not removed, so that messages give the right line.
        if (rows := _OTHER_LINES.sub(b"", block)).strip():
            dialect = Dialect(" ", "," if b"," in rows else ".")
            parts.append(RowParser(dialect, 4, [1, 2, 3]).parse(rows, first_line))
            check_count(count := count + len(parts[-1]))
    if count % 3 or not re.match(rb"\s*end ?solid", ending, re.I):
        raise damaged("it does not end with whole triangles and `endsolid`, so it is cut short")
    return np.concatenate(parts)
