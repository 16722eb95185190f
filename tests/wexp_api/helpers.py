import json

from tests.support.processes import eventually

XNOR = {"columns": ["a", "b", "y"], "rows": [[0, 0, 1], [0, 1, 0], [1, 0, 0], [1, 1, 1]]}
QUICK = {"dataset": XNOR, "optimizer": "bp", "stop": {"max_iterations": 10}}
ENDLESS = QUICK | {"stop": {"max_iterations": 10**12}}


def ok(reply, status=200):
    assert reply.status_code == status, reply.text
    assert status != 204 or "content-type" not in reply.headers
    return reply.json() if reply.content else None


def refused(reply, status=422):
    """The problem, once its form is checked."""
    problem = ok(reply, status)
    assert reply.headers["content-type"] == "application/problem+json"
    assert problem["status"] == status
    assert problem["request_id"] == reply.headers["x-request-id"]
    return problem


def train(api, job):
    """The model of a job."""
    ended = ok(api.post("/jobs?wait=120", json=job), 202)
    assert ended["status"] == "succeeded", ended
    return ok(api.get(f"/models/{ended['model_id']}"))


def start_endless(api):
    """The path of a job that is training."""
    path = f"/jobs/{ok(api.post('/jobs', json=ENDLESS), 202)['id']}"
    eventually(lambda: ok(api.get(path))["progress"], "training to begin")
    return path


def add_constant(api, value, **query):
    """The id of a model of one input that always predicts `value`."""
    return ok(api.post("/models", params=query, json={"S": [1, 1], "Wexp": [0, -value]}), 201)["id"]


def ask(api, model):
    return api.post("/predict", json={"model": model, "rows": [[0]]})


def events(reply):
    """Each server-sent event's name and data."""
    for line in reply.iter_lines():
        field, _, value = line.partition(": ")
        if field == "event":
            name = value
        elif field == "data":
            yield name, json.loads(value)
