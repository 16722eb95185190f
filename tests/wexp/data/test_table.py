import json

from wexp.data.reading import read_table
from wexp.data.table import Table

FILE = b"Run 7\nday;x;kind\n2024-01-31;1,5;a\n2024-02-01;inf;\n"


def test_a_stored_table_comes_back_whole():
    table = read_table(FILE)
    stored = Table.from_bytes(table.to_bytes())
    assert stored.frame.equals(table.frame)
    assert (stored.reading, stored.columns) == (table.reading, table.columns)
    assert stored.warnings == table.warnings != []


def test_the_preview_is_strict_json():
    preview = json.dumps(read_table(FILE).preview(), allow_nan=False)
    assert json.loads(preview) == [["2024-01-31", 1.5, "a"], ["2024-02-01", "inf", None]]
