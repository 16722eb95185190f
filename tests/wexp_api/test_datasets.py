import io
import json

import numpy as np
import polars as pl
import pytest

from tests.wexp_api.helpers import ok, refused

CSV = b"size,kind\n1.5,a\n,b\n3,c\n"
ROWS = [[1.5, "a"], [None, "b"], [3, "c"]]
INLINE = {"columns": ["size", "kind"], "rows": ROWS}
RECORDS = [dict(zip(INLINE["columns"], row, strict=True)) for row in ROWS]
AS_CURL = {"content-type": "application/x-www-form-urlencoded"}


def parquet():
    buffer = io.BytesIO()
    pl.DataFrame(RECORDS).write_parquet(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "request_",
    [
        pytest.param({"files": {"file": ("t.csv", CSV)}}, id="multipart"),
        pytest.param({"content": CSV}, id="raw"),
        pytest.param({"content": CSV, "headers": AS_CURL}, id="curl --data-binary"),
        pytest.param({"content": [CSV[:7], CSV[7:]]}, id="chunked"),
        pytest.param({"content": parquet()}, id="parquet"),
        pytest.param({"json": INLINE}, id="json"),
        pytest.param({"json": RECORDS}, id="records"),
        pytest.param({"json": {"rows": RECORDS}}, id="objects"),
        pytest.param({"content": json.dumps(INLINE), "headers": AS_CURL}, id="curl -d"),
    ],
)
def test_every_way_of_sending_gives_the_same_table(api, request_):
    reply = api.post("/datasets", **request_)
    dataset = ok(reply, 201)
    assert dataset["rows"] == 3
    assert dataset["columns"] == [
        {"name": "size", "type": "number", "missing": 1},
        {"name": "kind", "type": "text", "missing": 0},
    ]
    assert dataset["preview"] == ROWS
    assert ok(api.get(reply.headers["location"])) == dataset


def test_options_come_from_the_query_and_the_reply_shows_them(api):
    query = {"header": "false", "separator": ";", "missing": ["-200", "-1"]}
    file = ("样本.txt", b"1,5;-200\n-1;4\n")
    dataset = ok(api.post("/datasets", params=query, files={"file": file}), 201)
    assert dataset["preview"] == [[1.5, None], [None, 4]]
    assert dataset["name"] == "样本.txt"
    assert {"header": False, "separator": ";", "decimal": ","}.items() <= dataset["reading"].items()


@pytest.mark.parametrize("multipart", [True, False])
def test_a_file_too_large_for_memory_arrives_whole(api, multipart):
    frame = pl.DataFrame({"n": np.arange(300_000), "half": np.arange(300_000) / 2})
    content = frame.write_csv().encode()
    request = {"files": {"file": content}} if multipart else {"content": content}
    dataset = ok(api.post("/datasets", **request), 201)
    assert (dataset["rows"], dataset["preview"][3]) == (300_000, [3, 1.5])


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ({"params": {"seperator": ";"}, "content": CSV}, 422, "Did you mean 'separator'?"),
        ({"params": {"skip_rows": "-1"}, "content": CSV}, 422, "skip_rows"),
        ({"files": {"data": ("t.csv", CSV)}}, 422, "named 'file'"),
        ({"files": {"file": (None, "t.csv")}}, 422, "file=@"),
        ({"files": {"file": CSV}, "data": {"sheet": "2"}}, 422, "in the query"),
        ({"content": b"a,b1,23,4", "headers": AS_CURL}, 422, "--data-binary"),
        ({"content": b"x", "headers": {"content-type": "multipart/form-data"}}, 400, "boundary"),
        ({"content": b""}, 400, "empty"),
        ({"json": {"colums": ["a"], "rows": [[1]]}}, 422, "Did you mean 'columns'?"),
        ({"json": {"columns": ["a", "b"], "rows": [[1, 2], [3]]}}, 422, "Row 2"),
    ],
)
def test_a_refusal_names_the_cause_and_stores_nothing(api, request_, status, words):
    before = ok(api.get("/datasets"))
    assert words in refused(api.post("/datasets", **request_), status)["detail"]
    assert ok(api.get("/datasets")) == before


def test_text_is_never_taken_for_a_path_on_the_server(api, tmp_path):
    (path := tmp_path / "private.csv").write_bytes(CSV)
    for body in (str(path), {"rows": str(path)}):
        refused(api.post("/datasets", json=body))


def test_pages_run_from_the_newest_and_skip_what_is_deleted(api):
    ids = [ok(api.post("/datasets", content=CSV), 201)["id"] for _ in range(4)]
    ok(api.delete(f"/datasets/{ids[2]}"), 204)
    refused(api.get(f"/datasets/{ids[2]}"), 404)
    first = ok(api.get("/datasets?limit=2"))
    second = ok(api.get(f"/datasets?limit=1&after={first['next']}"))
    assert [item["id"] for item in first["items"] + second["items"]] == [ids[3], ids[1], ids[0]]
