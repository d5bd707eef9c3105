import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from da3d_bench.data.readers import lines, read_scan
from da3d_bench.errors import Da3dError
from tests.readers.scans import EXPECTED, assert_expected, rows_text, scan_from

PLAIN = rows_text("{x:.6f} {y:.6f} {z:.6f}\n")


@settings(max_examples=150)
@given(
    separator=st.sampled_from([" ", "   ", "\t", " \t", ",", ", ", ";", "; ", "|"]),
    decimal=st.sampled_from(".,"),
    number=st.sampled_from(["{:.6f}", "{:+.6f}", "{:.7E}", "{:12.6f}", "{:g}", '"{:.6f}"']),
    names=st.none() | st.permutations(["X", "y", "Z", "label", "nx"]),
    heading=st.sampled_from(["{}", '"{}"', "{} (mm)", "{}_mm"]),
    above=st.sampled_from(["", "Plant 7, day 12\n", "# a note\n\n", "\ufeff", "300\n"]),
    trailing=st.booleans(),
    gaps=st.sampled_from(["", "\n", "# paused\n"]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-16"]),
)
def test_any_combination(
    separator, decimal, number, names, heading, above, trailing, gaps, end, encoding
):
    decimal = "." if "," in separator and '"' not in number else decimal
    columns = dict(zip("XyZ", EXPECTED.T, strict=True), label=np.ones(300), nx=EXPECTED[::-1, 0])
    rows = [
        separator.join(number.format(value).replace(".", decimal) for value in row)
        + separator * trailing
        + "\n"
        for row in zip(*(columns[name] for name in names or columns), strict=True)
    ]
    rows[100] += gaps
    header = separator.join(map(heading.format, names)) + "\n" if names else ""
    text = (above + header + "".join(rows)).replace("\n", end)
    assert_expected(scan_from(text.encode(encoding), "scan.csv").points)


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ('"x" "y" "z"\n', '"{i}" {x} {y} {z}\n'),  # R's write.table
        ("0,1,2\n", "{x},{y},{z}\n"),
        (",0,1,2,3\n", "{i},{x},{y},{z},1\n"),
        ("\tx\ty\tz\n", "{i}\t{x}\t{y}\t{z}\n"),
        ("", "{i} {x} {y} {z}\n"),
        ("", "P{i},{x},{y},{z}\n"),
        ("", "{x},{y},{z},leaf {i}\n"),
        ("", "{x} {y} {z} # point {i}\n"),
        ("organ,x,y,z\n", '"leaf, upper",{x},{y},{z}\n'),
        ("Northing,Easting,Elevation\n", "{y},{x},{z}\n"),
        ('"Normals:0","Points:0","Points:1","Points:2"\n', "0.5,{x},{y},{z}\n"),
        ("z;y;x\nmm;mm;mm\n;;\n", "{z};{y};{x}\n;;\n"),
        ("# z y x\n", "{z} {y} {x}\n"),
        ("//X Y Z Scalar field\n300\n", "{x} {y} {z} 1\n"),
        ("sep=;\nZ;X;Y;\n", "{z};{x};{y}\n"),
        ("z,x,y,label\n", "{z},{x},{y},\n"),
        pytest.param("z y x\n" + "nan nan nan\n" * 9000, "{z} {y} {x}\n", id="empty grid rows"),
        ("Plant x y z\n", "{x},{y},{z},1,2,3\n"),
        ("Z X Y Scalar field\n", "{z} {x} {y} 1\n"),
        ("id,x,y,z\n", "{i},{x},{y},{z}\n%{i},9,9,9\n"),
        ("300 3\n", "{x} {y} {z}\n"),
        ("x,y,z\n", "{x},{y},{z}\n,,\nNA,NA,NA\n"),
        ("", "nan nan nan\n{x} {y} {z}\n1.#QNAN -nan(ind) inf\n"),
    ],
)
def test_layout(header, pattern):
    assert_expected(scan_from(header + rows_text(pattern), "scan.txt").points)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0.5 0.5\n" + PLAIN, "line 1 holds 2 values"),
        ("0.5 oops 0.5\n" + PLAIN, "line 1 "),
        ("about 0.5,0.5,0.5\n" + PLAIN.replace(" ", ","), "line 1 "),
        ("#DIV/0! 0.5 0.5\n" + PLAIN, "line 1 "),
        (PLAIN + "1.0 2.0 3.0 4.0\n", "line 301 holds 4 values"),
        (PLAIN + "1.0  2.0\n", "line 301 holds 2 values"),
        (PLAIN + "1,5 2.0 3.0\n", "line 301"),
        (PLAIN[:-3], "cut short"),
        (PLAIN[:-12], "cut short"),
        (PLAIN.replace(" ", ",").rpartition(",")[0] + ",", "cut short"),
        ("301\n" + PLAIN, "301 points"),
        ("99999999999\n" + PLAIN, "99,999,999,999 points"),
        (PLAIN.replace(".", ",").replace(" ", ","), "both decimals and columns"),
        ("1,234\t987\t12\n" * 30, "decimals or thousands"),
        (rows_text("1 {x} {y} {z}\n"), "unclear which"),
        ("x,y,label\n" + rows_text("{x},{y},1\n"), "only two of x, y and z"),
        ("x,y,z\n", "no rows of three numbers"),
        ("# nothing\n\n", "no points"),
        ("1" * 2_000_000, "never ends"),
    ],
    ids=lambda text: text[-30:],
)
def test_refusal(text, cause):
    with pytest.raises(Da3dError, match=cause):
        scan_from(text, "scan.txt")


RANDOM = np.random.default_rng(0)
COUNT = np.arange(300)
LEADING = {
    "GPS time": 315000.25 + COUNT / 1000,
    "time from zero": COUNT / 100,
    "time of each frame": COUNT // 50 / 10,
    "falling time": 3 - COUNT / 100,
    "shuffled time": 315000 + RANDOM.random(300),
    "intensity": RANDOM.random(300) * 4000,
    "label": RANDOM.integers(0, 3, 300),
    "index": COUNT,
    "index and time": np.column_stack([COUNT, COUNT / 100]),
    "time and ring": np.column_stack([COUNT / 100, COUNT % 16]),
}


def table_text(*columns):
    return "".join(" ".join(f"{v:.6f}" for v in row) + "\n" for row in np.column_stack(columns))


@pytest.mark.parametrize("leading", LEADING)
@pytest.mark.parametrize("points", [EXPECTED, (EXPECTED * 10).round()], ids=["decimal", "whole"])
@pytest.mark.parametrize("after", [[], [COUNT % 7]], ids=["alone", "labelled"])
def test_an_unnamed_leading_column_is_never_taken_for_x(leading, points, after):
    if leading in ("label", "time and ring") and (points == points.round()).all():
        points = points + 0.5  # Among whole numbers, nothing sets a whole-number column apart.
    text = table_text(LEADING[leading], points, *after)
    with pytest.raises(Da3dError, match=r"unclear which.*header row"):
        scan_from(text, "scan.txt")
    names = ["a"] * np.column_stack([LEADING[leading]]).shape[1] + [*"xyz"] + ["b"] * len(after)
    assert_allclose(scan_from(f"{' '.join(names)}\n{text}", "scan.txt").points, points, atol=1e-6)


def test_a_time_after_an_index_is_not_taken_for_x():
    with pytest.raises(Da3dError, match="column 2 may be a time"):
        scan_from(rows_text("{i} {i}.5 {x} {y} {z}\n"), "scan.txt")


@pytest.mark.parametrize("offset", [0, [500_000, 5_600_000, 90]], ids=["local", "georeferenced"])
@pytest.mark.parametrize(
    ("order", "after"),
    [
        (COUNT, LEADING["GPS time"]),
        (COUNT, LEADING["intensity"]),
        (COUNT, RANDOM.random(300)),
        (EXPECTED[:, 0].argsort(), LEADING["label"]),
        (EXPECTED[:, 0].argsort(), RANDOM.uniform(-1, 1, (300, 3))),
        (EXPECTED[:, 0].argsort(), RANDOM.integers(0, 256, (300, 3))),
    ],
)
def test_columns_after_the_coordinates_raise_no_doubt(offset, order, after):
    points = EXPECTED[order] + offset
    assert_allclose(scan_from(table_text(points, after), "scan.txt").points, points, 0, 1e-6)


@pytest.mark.parametrize(
    "text", ["1 2 3", "0 1 2\n3 4 5\n", "1,2,3\n4,5,6", "0 0 5 9\n1 0 6 9\n" * 9]
)
def test_whole_numbers(text):
    expected = np.loadtxt(io.StringIO(text.replace(",", " ")), ndmin=2)[:, :3]
    np.testing.assert_array_equal(scan_from(text, "scan.xyz").points, expected)


def test_values_and_line_numbers_survive_block_boundaries(monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 997)
    text = rows_text("{x} {y} {z}\r\n")
    np.testing.assert_array_equal(scan_from(text, "scan.txt").points, EXPECTED)
    with pytest.raises(Da3dError, match="line 301 "):
        scan_from(text + "a b c\r\n" + text, "scan.txt")


def test_extra_columns_follow_their_points():
    text = "x y z Organ\n1.5 2 3 7\nnan 2 3 8\n4.5 5 6 9\n"
    columns = scan_from(text, "scan.txt", ["organ", 3, 4, "absent"]).columns
    assert {key: list(values) for key, values in columns.items()} == {"organ": [7, 9], 3: [7, 9]}


def test_huge_file_is_refused_from_its_first_lines():
    with pytest.raises(Da3dError, match="limit"):
        read_scan(io.BytesIO(PLAIN.encode()), name="scan.txt", size=10**11)
