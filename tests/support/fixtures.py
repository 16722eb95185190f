"""Fixtures for every test that needs a database or a broker."""

import os
from contextlib import closing

import pytest

from tests.support.servers import MissingProgramError, Postgres, Redis
from wexp_store.database import Database
from wexp_store.migration import migrate
from wexp_store.settings import Settings


def or_skip(make, *arguments):
    try:
        return make(*arguments)
    except MissingProgramError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_outside():
    """A developer's WEXP_DATABASE_URL must never point the tests at real data."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.upper().startswith("WEXP_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def postgres():
    """Shared by all tests. Take a `new_database()`, and leave the server running."""
    with or_skip(Postgres) as server:
        yield server


@pytest.fixture
def redis():
    with or_skip(Redis) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'wexp.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def settings(database_url, tmp_path):
    return Settings(database_url=database_url, data_dir=tmp_path)


@pytest.fixture
def database(settings):
    """A migrated database of each kind."""
    with closing(Database(settings)) as opened:
        migrate(opened)
        yield opened
