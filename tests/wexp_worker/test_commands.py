"""`wexp serve`, `worker`, `migrate` and `key`, as an operator runs them."""

import socket
import subprocess
import sys

import pytest

from tests.support.service import WEXP, environment


def run(folder, *arguments, **settings):
    return subprocess.run(
        [WEXP, *arguments], cwd=folder, env=environment(**settings), capture_output=True, text=True
    )


def test_the_service_commands_load_nothing_heavy_before_they_run():
    code = "import sys, wexp_cli.service; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "numpy", "polars", "pydantic", "sqlalchemy", "fastapi"} & set(loaded)


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["worker"], {}, "Set WEXP_BROKER_URL"),
        (["serve"], {"max_rows": "-1"}, "WEXP_MAX_ROWS"),
        (["migrate", "--data-dir", "notes.txt"], {}, "Cannot keep data in notes.txt"),
        (["migrate"], {"database_url": "sqlite:///notes.txt"}, "file is not a database"),
        (["key"], {}, "There is no database"),
    ],
)
def test_a_mistake_gets_one_line_and_harms_nothing(tmp_path, arguments, settings, cause):
    notes = tmp_path / "notes.txt"
    notes.write_text("These are my notes.")
    result = run(tmp_path, *arguments, **settings)

    (line,) = result.stderr.splitlines()
    assert result.returncode != 0
    assert cause in line
    assert notes.read_text() == "These are my notes."


def test_a_taken_port_is_reported(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = run(tmp_path, "serve", "--port", str(port))
    assert result.returncode != 0
    assert f"Cannot listen on 127.0.0.1:{port}" in result.stderr


def test_a_configured_key_needs_no_database(tmp_path):
    assert run(tmp_path, "key", api_key="configured\n").stdout == "configured\n"
    assert list(tmp_path.iterdir()) == []
