import re
from pathlib import Path

import pytest

from wexp.errors import InputError
from wexp_store.settings import Settings, load_settings

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"


def test_the_docs_list_every_setting_with_its_default(monkeypatch):
    rows = dict(re.findall(r"^\| `(WEXP_\w+)` \| (.*?) \|", PAGE.read_text(), re.MULTILINE))
    assert rows.keys() == {f"WEXP_{name.upper()}" for name in Settings.model_fields}

    defaults = Settings()
    for name, cell in rows.items():
        if literal := re.match("`(.*?)`", cell):
            monkeypatch.setenv(name, literal[1])
        else:
            assert not getattr(defaults, name.removeprefix("WEXP_").lower()), name
    assert Settings().model_dump() == defaults.model_dump()


def test_options_override_the_environment_and_empty_values_are_unset(monkeypatch):
    given = {"PORT": "1", "WORKERS": "2", "API_KEY": "", "ALLOWED_HOSTS": "a.test, b.test"}
    for name, value in given.items():
        monkeypatch.setenv(f"WEXP_{name}", value)
    settings = load_settings(port=3, workers=None)

    assert (settings.port, settings.workers, settings.api_key) == (3, 2, None)
    assert settings.allowed_hosts == ("a.test", "b.test")


@pytest.mark.parametrize(
    ("name", "value"),
    [("MAX_ROWS", "many"), ("LEASE_SECONDS", "nan"), ("WORKERS", "0"), ("API_KEY", " ")],
)
def test_a_wrong_value_names_its_variable(monkeypatch, name, value):
    monkeypatch.setenv(f"WEXP_{name}", value)
    with pytest.raises(InputError, match=f"^WEXP_{name}: "):
        load_settings()


def test_secrets_stay_out_of_the_repr():
    urls = {"database_url": "postgresql://u:hunter2@h/d", "broker_url": "redis://:hunter2@h"}
    assert "hunter2" not in repr(Settings(api_key="hunter2", **urls))
