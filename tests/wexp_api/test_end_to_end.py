import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from tests.support.fixtures import or_skip
from tests.support.processes import eventually
from tests.support.servers import Postgres
from tests.support.service import Service
from tests.wexp_api.helpers import (
    QUICK,
    add_constant,
    ask,
    events,
    ok,
    refused,
    start_endless,
    train,
)

X = np.random.default_rng(0).uniform([0, 100], [1, 500], (200, 2))
Y = 30 * X[:, 0] ** 2 + X[:, 1] / 20
TABLE = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y, "band": np.where(Y > 25, "high", "low")})


def by_the_formula(model, x):
    inputs, targets, rest = *model["scaling"].values(), np.array(model["Wexp"])
    y = (x - inputs["offset"]) / inputs["scale"]
    for (m, n), activation in zip(pairwise(model["S"]), model["activations"], strict=True):
        layer, rest = rest[: n * (m + 1)].reshape(n, m + 1), rest[n * (m + 1) :]
        y = y @ layer[:, :m].T - layer[:, m]
        y = {"sigmoid": 1 / (1 + np.exp(-y)), "linear": y}[activation]
    return (y * targets["scale"] + targets["offset"]).ravel()


@pytest.fixture(params=["embedded", "scaled out"])
def service(request, tmp_path):
    settings = {}
    if request.param == "scaled out":
        settings["database_url"] = request.getfixturevalue("postgres").new_database()
        settings["broker_url"] = request.getfixturevalue("redis").url
    with Service(tmp_path, **settings) as running:
        yield running


def test_from_a_file_to_predictions_that_survive_a_restart(service):
    api, answers = service.client, {}

    def predict(model_id):
        return ok(api.post("/predict", json={"model": model_id, "rows": X.tolist()}))

    dataset = ok(api.post("/datasets", files={"file": TABLE.write_csv().encode()}), 201)["id"]
    for optimizer in ("pso", "bp"):
        job = {"dataset": dataset, "inputs": ["a", "b"], "optimizer": optimizer}
        model = train(api, job | {"targets": ["y"]})
        answer = answers[model["id"]] = predict(model["id"])
        assert answer["predictions"] == pytest.approx(by_the_formula(model, X), abs=1e-9)
        assert model["metrics"]["mse_ann"] == pytest.approx(
            np.mean((answer["predictions"] - Y) ** 2)
        )
        assert model["metrics"]["mse_test"] < 0.1 * Y.var()

        model = train(api, job)
        answer = answers[model["id"]] = predict(model["id"])
        second_class = np.array(answer["probabilities"])[:, 1]
        assert second_class == pytest.approx(by_the_formula(model, X), abs=1e-9)
        assert np.mean(answer["predictions"] == TABLE["band"].to_numpy()) > 0.9

    path = start_endless(api)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.get, f"{path}?wait=100")
        with api.stream("GET", f"{path}/events") as reply:
            stream = events(reply)
            next(stream), next(stream), next(stream)
            service.api.process.send_signal(signal.SIGTERM)
            list(stream)  # It would raise if the stream were cut off and not ended.
        assert ok(waiting.result())["status"] == "running"
    assert service.api.wait() == 0

    service.start()
    assert {model_id: predict(model_id) for model_id in answers} == answers


def test_without_its_database_the_service_answers_503_and_then_recovers(tmp_path):
    with ExitStack() as stack:
        postgres = stack.enter_context(or_skip(Postgres))
        api = stack.enter_context(Service(tmp_path, database_url=postgres.new_database())).client
        model = add_constant(api, 4)
        ok(ask(api, model))

        postgres.stop()
        eventually(lambda: not ask(api, model).is_success, "the cached model to lapse")
        for reply in (ask(api, model), api.get("/health/ready"), api.post("/jobs", json=QUICK)):
            assert refused(reply, 503)["detail"] == "The database is unavailable."
        ok(api.get("/health/live"))
        assert "wexp_database_up 0.0" in api.get("/metrics").text

        postgres.start()
        assert ok(ask(api, model))["predictions"] == [4]
        train(api, QUICK)
