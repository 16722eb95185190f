import pytest

from tests.support.models import make_model, mixed_table
from tests.support.service import Service
from tests.wexp_api.helpers import ok

NUMBERS = ["pressure", "width"]
MIXED = ["pressure", "colour", "width"]


@pytest.fixture(scope="session")
def api_service(tmp_path_factory):
    """One server with default settings, which tests share."""
    with Service(tmp_path_factory.mktemp("api")) as service:
        yield service


@pytest.fixture
def api(api_service):
    yield (client := api_service.client)
    # A test that fails may leave a job behind, which would keep the only worker from the rest.
    for job in client.get("/jobs").json()["items"]:
        if job["status"] in ("queued", "running"):
            client.post(f"/jobs/{job['id']}/cancel")


@pytest.fixture(scope="session")
def served(api_service):
    """A model of each kind, by the name under which the server has it."""
    table = mixed_table()
    models = {
        "numbers": make_model(table, inputs=NUMBERS, targets="load"),
        "two-targets": make_model(table, inputs=NUMBERS, targets=["load", "cost"]),
        "classes": make_model(table, inputs=MIXED, targets="kind"),
        "yes-no": make_model(table, inputs=NUMBERS, targets="passed"),
    }
    for name, model in models.items():
        ok(api_service.client.post(f"/models?name={name}", content=model.to_json()), 201)
    return models
