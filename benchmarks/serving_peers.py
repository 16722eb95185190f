"""The servers that `benchmarks.serving` compares with. Each fits the same network for itself."""

import warnings

import numpy as np
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler


def make_rows(count):
    """Eight measurements with two decimals."""
    return np.random.default_rng(0).uniform(0, 500, (count, 8)).round(2)


def fit():
    """A scaler and an [8, 10, 1] network."""
    x = make_rows(2000)
    network = MLPRegressor(
        hidden_layer_sizes=[10], activation="logistic", max_iter=5, random_state=0
    )
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(MinMaxScaler(), network).fit(x, np.sin(x / 200).sum(axis=1))


def create_app():
    """FastAPI at its quickest: async routes, no middleware, replies written by Pydantic."""
    import onnxruntime
    import orjson
    from fastapi import FastAPI, Request, Response
    from pydantic import BaseModel
    from skl2onnx import to_onnx

    class Rows(BaseModel):
        model: str
        rows: list[list[float]]

    class Predictions(BaseModel):
        predictions: list[float]

    pipeline, options, app = fit(), onnxruntime.SessionOptions(), FastAPI()
    options.intra_op_num_threads = 1
    graph = to_onnx(pipeline, make_rows(1).astype(np.float32)).SerializeToString()
    session = onnxruntime.InferenceSession(graph, options)

    def run(rows):
        return session.run(None, {"X": np.array(rows, np.float32)})[0].ravel()

    @app.post("/onnxruntime")
    async def with_onnxruntime(body: Rows) -> Predictions:
        return Predictions(predictions=run(body.rows).tolist())

    @app.post("/unchecked")
    async def without_validation(request: Request):
        reply = {"predictions": run(orjson.loads(await request.body())["rows"])}
        content = orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)
        return Response(content, media_type="application/json")

    @app.post("/sklearn")
    async def with_sklearn(body: Rows) -> Predictions:
        return Predictions(predictions=pipeline.predict(np.array(body.rows)).tolist())

    return app


MLSERVER_RUNTIME = """
from mlserver_sklearn import SKLearnModel

from benchmarks.serving_peers import fit


class Runtime(SKLearnModel):
    async def load(self):
        self._model = fit()
        return True
"""
