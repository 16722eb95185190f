"""Frames, arrays, rows and JSON."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from wexp.data.reading import read_table
from wexp.errors import InputError

ROWS = [(1.5, "a"), (None, None), (3.0, "b")]
COLUMNS = {"x": [1.5, float("nan"), 3], "kind": ["a", None, "b"]}
OBJECTS = [{"x": 1.5, "kind": "a"}, {}, {"kind": "b", "x": "3"}]
PLAIN = [COLUMNS, OBJECTS, {"data": OBJECTS}, {"columns": ["x", "kind"], "rows": ROWS}]


@pytest.mark.parametrize(
    "source",
    [
        *PLAIN,
        *(json.dumps(source).encode() for source in PLAIN),
        "\n".join(map(json.dumps, OBJECTS)).encode(),
        pd.DataFrame(COLUMNS).to_json().encode(),
        [("x", "kind"), *ROWS],
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).astype({"x": "Float32", "kind": "category"}),
        pl.DataFrame(COLUMNS, {"x": pl.Float32, "kind": pl.Categorical}),
    ],
)
def test_sources(source):
    frame = read_table(source).frame
    assert (frame.columns, frame.rows()) == (["x", "kind"], ROWS)


def test_paths_and_open_files(tmp_path):
    path = tmp_path / "[a]*"
    path.write_text("x\n1\n")
    for source in (path, str(path), io.BytesIO(b"x\n1\n"), io.StringIO("x\n1\n")):
        assert read_table(source).frame.rows() == [(1,)]


def test_an_array_is_copied():
    array = np.asfortranarray([[1.0, np.nan], [3.0, 4.0]])
    table = read_table(array)
    array[:] = 0
    assert (table.frame.rows(), table.reading.header) == ([(1, None), (3, 4)], False)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([10**30, 1], [str(10**30), "1"]),
        ([np.int8(1), np.float32(0.5)], [1, 0.5]),
        ([1.5, True, 2], ["1.5", "True", "2"]),
        (np.ma.array([1, 2], mask=[False, True]), [1, None]),
    ],
)
def test_no_value_is_lost(cells, expected):
    assert read_table({"x": cells}).frame["x"].to_list() == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([], "no rows"),
        (7, "cannot be read"),
        ("no such file.csv", "Cannot read"),
        ([[1, 2], [3]], "Row 2 has 1 values"),
        ({"x": [1], "y": [1, 2]}, "Column 'y'"),
        ([{"x": [1], "y": 1}], "Row 1, column 'x'"),
        (b'[{"x": "\\ud800"}]', "surrogate"),
        (b'[{"\\ud800": 1}]', "surrogate"),
        (b'[{"x": 1, "x": 2}]', "twice"),
        (b'[{"x": 1},', "not valid JSON"),
        (b"[" * 5000, "too deeply"),
    ],
    ids=lambda value: str(value)[:20].encode("unicode_escape").decode(),
)
def test_refusals(source, message):
    with pytest.raises(InputError, match=message):
        read_table(source)
