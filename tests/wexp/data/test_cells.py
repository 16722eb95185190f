import polars as pl
import pytest

from wexp.data.cells import column_type, to_labels, to_numbers
from wexp.errors import InputError


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ([" 1.5", "NA", None, "-2e3", "?", "007"], [1.5, None, None, -2000, None, 7]),
        ([1.0, float("nan"), float("inf")], [1, None, float("inf")]),
        ([True, False], [1, 0]),
        (["TRUE", "false", ""], [1, 0, None]),
    ],
)
def test_numbers(cells, numbers):
    assert to_numbers(pl.Series(cells)).to_list() == numbers


@pytest.mark.parametrize("name", ["x", "*", "^x$", ""])
@pytest.mark.parametrize("stray", ["n.d.", "1,5", "true"])
def test_a_stray_cell_is_named(name, stray):
    with pytest.raises(InputError, match="Row 3") as caught:
        to_numbers(pl.Series(name, ["2", "NA", stray]))
    assert (caught.value.row, caught.value.column, caught.value.value) == (3, name, stray)


@pytest.mark.parametrize("cells", [[1, 20], [1.0, 20.0], ["1", " 20 "], ["1.0", "20.00"]])
def test_labels_agree_across_types(cells):
    assert to_labels(pl.Series(cells)).to_list() == ["1", "20"]


def test_labels_keep_codes_and_fold_booleans():
    labels = to_labels(pl.Series(["01", "1E5", "TRUE", "e\u0301", "NA"]))
    assert labels.to_list() == ["01", "1E5", "true", "é", "NA"]


def test_a_marker_is_missing_unless_the_model_knows_it():
    labels = to_labels(pl.Series(["NA", "?", "EU"]), known=["NA", "EU"])
    assert labels.to_list() == ["NA", None, "EU"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "2", "x"], "mixed"),
        (["1", "x", "y"], "text"),
        (["01", "02"], "text"),
        (["01/02/2024"], "date"),
        ([True], "boolean"),
        ([1], "number"),
    ],
)
def test_column_type(cells, expected):
    assert column_type(pl.Series(cells)) == expected
