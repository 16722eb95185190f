import json

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.support.models import mixed_table
from tests.wexp_api.helpers import ok

TABLE = mixed_table(5, seed=1)


@pytest.fixture
def client(api_service, served):
    with triton.InferenceServerClient(api_service.url.removeprefix("http://")) as opened:
        yield opened


def tensor(name, array, binary):
    described = triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype))
    described.set_data_from_numpy(array, binary_data=binary)
    return described


def fp64(name, shape, data):
    return {"name": name, "shape": shape, "datatype": "FP64", "data": data}


def test_tritons_client_reads_health_and_metadata(api, client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.get_server_metadata()["name"] == "wexp"
    model_id = ok(api.get("/models/classes"))["id"]
    assert client.is_model_ready("classes", model_id)
    assert not client.is_model_ready("classes", "1")
    assert not client.is_model_ready("nothing")
    metadata = client.get_model_metadata("classes")
    assert metadata["versions"] == [model_id]
    assert [tuple(item.values()) for item in metadata["inputs"] + metadata["outputs"]] == [
        ("pressure", "FP64", [-1, 1]),
        ("colour", "BYTES", [-1, 1]),
        ("width", "FP64", [-1, 1]),
        ("predictions", "BYTES", [-1, 1]),
        ("probabilities", "FP64", [-1, 3]),
    ]
    assert client.get_model_metadata("numbers")["inputs"][0]["shape"] == [-1, 2]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32])
@pytest.mark.parametrize("name", ["numbers", "two-targets", "yes-no"])
def test_one_tensor_gets_the_answer_of_predict(api, client, name, dtype, binary):
    rows = TABLE.select("pressure", "width").to_numpy().astype(dtype)
    outputs = None if binary else [triton.InferRequestedOutput("predictions", binary_data=False)]
    result = client.infer(name, [tensor("any", rows, binary)], outputs=outputs, request_id="42")
    expected = ok(api.post("/predict", json={"model": name, "rows": rows.tolist()}))
    assert np.array_equal(
        result.as_numpy("predictions"), np.reshape(expected["predictions"], (5, -1))
    )
    assert result.get_response()["id"] == "42"


@pytest.mark.parametrize("binary", [True, False])
def test_a_tensor_for_each_column_gets_the_answer_of_predict(api, client, binary):
    inputs = [tensor(n, TABLE[n].to_numpy(), binary) for n in ("width", "colour", "pressure")]
    result = client.infer("classes", inputs)
    expected = ok(api.post("/predict", json={"model": "classes", "rows": TABLE.to_dicts()}))
    assert [label.decode() for label in result.as_numpy("predictions").flat] == expected[
        "predictions"
    ]
    assert result.as_numpy("probabilities").tolist() == expected["probabilities"]
    assert json.loads(result.get_response()["parameters"]["classes"]) == expected["classes"]


def test_tritons_client_shows_our_error(client):
    with pytest.raises(InferenceServerException, match="3 values, not 2"):
        client.infer("numbers", [tensor("x", np.ones((1, 3)), True)])


@pytest.mark.parametrize(
    "inputs",
    [
        [fp64("x", [1, 2], [[None, 0.005]])],
        [fp64("x", [2], [None, 0.005])],
        [fp64("width", [1, 1], [[0.005]]), fp64("pressure", [1], [None])],
    ],
)
def test_data_may_be_flat_or_nested(api, served, inputs):
    reply = ok(api.post("/v2/models/numbers/infer", json={"inputs": inputs}))
    assert reply["outputs"][0]["data"] == served["numbers"].predict([[None, 0.005]]).tolist()
    assert "id" not in reply


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, "inputs"),
        ({"inputs": [fp64("x", [2, 2], [1, 2, 3])]}, "3 values"),
        ({"inputs": [fp64("x", [2, 2], [[1, 2, 3], [4]])]}, "nested"),
        ({"inputs": [fp64("x", [1, 2], None)]}, "'data'"),
        ({"inputs": [fp64("x", [1, 2], [1, "high"])]}, "Row 1, column 'width'"),
        ({"inputs": [fp64("width", [2], [1, 2])]}, "no column 'pressure'"),
        ({"inputs": [fp64("width", [1], [1]), fp64("width", [1], [2])]}, "Two inputs"),
        ({"inputs": [fp64("width", [1], [1]), fp64("pressure", [2], [1, 2])]}, "length"),
        ({"inputs": [fp64("x", [2], [1, 2])], "outputs": [{"name": "predict"}]}, "'predictions'?"),
    ],
)
def test_errors_take_the_protocols_form(api, served, body, words):
    reply = ok(api.post("/v2/models/numbers/infer", json=body), 400)
    assert list(reply) == ["error"]
    assert words in reply["error"]
