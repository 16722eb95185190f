from types import SimpleNamespace

import pytest

from tests.support.iris import iris_frame
from tests.support.service import Service
from wexp_cli.main import run


@pytest.fixture(scope="session")
def cli_service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("cli"), api_key="key-of-the-command-tests") as service:
        yield service


@pytest.fixture
def server(cli_service, monkeypatch):
    """The flags that send a command to a real service."""
    monkeypatch.setenv("WEXP_API_KEY", cli_service.settings["api_key"])
    return ["--server", cli_service.url]


@pytest.fixture(params=["local", "server"])
def where(request):
    return request.getfixturevalue("server") if request.param == "server" else []


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    iris_frame().write_csv("iris.csv")
    return tmp_path


@pytest.fixture
def cli(capfd):
    """Run a command in this process, which spares each test the engine's import."""

    def command(line, *more, code=0):
        found = run([*line.split(), *more])
        out, err = capfd.readouterr()
        assert found == code, err
        lines = [line for line in err.splitlines(keepends=True) if not line.startswith("Compiling")]
        return SimpleNamespace(out=out, err="".join(lines))

    return command
