"""Upload and store a large CSV, against Polars reading it and writing it as Parquet.

It needs Linux and curl. A client keeps calling /predict during each upload.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

from benchmarks.timing import memory_of
from tests.support.service import Service

MODEL = {"S": [2, 1], "Wexp": [1, 1, 0]}
PREDICTION = {"model": "probe", "rows": [[1, 2]]}


def make_file(path, rows, columns):
    values = np.random.default_rng(0).normal(100, 30, (rows, columns))
    pl.DataFrame(values).write_csv(path, float_precision=6)


def time_polars(path):
    start = time.perf_counter()
    pl.read_csv(path).write_parquet(path.with_suffix(".parquet"))
    return time.perf_counter() - start


def time_upload(service, path, rows):
    """Seconds for the upload, and for each prediction that was made meanwhile."""
    command = ["curl", "-sS", "--noproxy", "*", "-w", "\n%{time_total}", "-F", f"file=@{path}"]
    waits = []
    with (
        tempfile.TemporaryFile("w+") as output,
        subprocess.Popen([*command, f"{service.url}/datasets"], stdout=output) as curl,
    ):
        while curl.poll() is None:
            start = time.perf_counter()
            assert service.client.post("/predict", json=PREDICTION).json()["predictions"] == [3]
            waits.append(time.perf_counter() - start)
            time.sleep(0.02)
        output.seek(0)
        reply, seconds = output.read().rsplit("\n", 1)
    dataset = json.loads(reply)
    assert dataset.get("rows") == rows, reply
    assert dataset["preview"] == [list(row) for row in pl.read_csv(path, n_rows=10).rows()]
    return float(seconds), waits


def measure(folder, rows, arguments):
    path = folder / "table.csv"
    make_file(path, rows, arguments.columns)
    ours, theirs, waits = [], [], []
    with Service(folder, database_url=arguments.database_url) as service:
        service.client.post("/models?name=probe", json=MODEL).raise_for_status()
        service.client.post("/predict", json=PREDICTION).raise_for_status()
        service.wait_for_workers()
        idle = memory_of(service.api.process.pid, "VmRSS")
        for _ in range(arguments.rounds):
            theirs.append(time_polars(path))
            seconds, meanwhile = time_upload(service, path, rows)
            ours.append(seconds)
            waits += meanwhile
        peak = memory_of(service.api.process.pid, "VmHWM")
    size, ratios = path.stat().st_size, np.divide(ours, theirs)
    print(f"{rows:,} × {arguments.columns}, {size / 2**20:.0f} MiB")
    print(f"  upload {median(ours):.2f} s, Polars {median(theirs):.2f} s: ", end="")
    print(f"{median(ratios):.2f}× ({min(ratios):.2f}–{max(ratios):.2f})")
    print(f"  peak memory {peak / size:.2f}× the file, of which {idle / size:.2f}× before it came")
    print(f"  /predict meanwhile: median {median(waits) * 1e3:.1f} ms, ", end="")
    print(f"longest {max(waits) * 1e3:.0f} ms, of {len(waits)}")
    return median(ours)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--database-url", help="a database to fill; by default a temporary SQLite")
    arguments = parser.parse_args()
    times = []
    for rows in (arguments.rows // 10, arguments.rows):
        with tempfile.TemporaryDirectory() as folder:
            times.append(measure(Path(folder), rows, arguments))
    print(f"Ten times the rows took {times[1] / times[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
