"""`Model.predict` against onnxruntime and scikit-learn, on 1 row and on 1,000,000.

All three compute the same tanh network from raw inputs. The peers get the scaling folded into
their weights, and their best of several set-ups: threads, and whole or in blocks that fit the
cache. Wexp also fills gaps and checks ranges, and the large batch has rows out of range.
The ratio is to the fastest float64 peer. onnxruntime in float32 is shown beside it.
"""

import argparse
import statistics
import time
import warnings
from functools import partial

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from benchmarks.timing import seconds_of
from wexp.importing import import_model
from wexp.network.layout import count_parameters
from wexp.network.threads import set_threads, usable_cores

SHAPES = ["4,7,3", "8,10,1", "16,32,26", "20,32,16,4", "13,37,1"]
BLOCK_ROWS = 8192


def make_model(S, rng):
    def ranges(width):
        return {"low": [-3.0] * width, "high": [5.0] * width, "to": [0, 1]}

    return import_model(
        {
            "S": S,
            "Wexp": rng.normal(0, 0.5, count_parameters(S)),
            "activations": ["tanh"] * (len(S) - 2) + ["linear"],
            "scaling": {"inputs": ranges(S[0]), "targets": ranges(S[-1])},
            "fill": {f"x{index + 1}": 1.0 for index in range(S[0])},
        }
    )


def folded_layers(model):
    """Each layer's (inputs, neurons) matrix and bias, from raw inputs to raw outputs."""
    layers = [(weights.T, -theta) for weights, theta in model.network.unpack(model.Wexp)]
    inputs, targets = model.scaling.inputs, model.scaling.targets
    weights = layers[0][0] / np.array(inputs.scale)[:, None]
    layers[0] = weights, layers[0][1] - inputs.offset @ weights
    layers[-1] = layers[-1][0] * targets.scale, layers[-1][1] * targets.scale + targets.offset
    return [(np.ascontiguousarray(weights), bias) for weights, bias in layers]


def onnx_peer(layers, dtype, threads):
    nodes, constants, value = [], [], "x"
    for index, layer in enumerate(layers):
        names = [f"w{index}", f"b{index}"]
        constants += map(numpy_helper.from_array, (part.astype(dtype) for part in layer), names)
        nodes.append(helper.make_node("Gemm", [value, *names], [value := f"z{index}"]))
        if index < len(layers) - 1:
            nodes.append(helper.make_node("Tanh", [value], [value := f"a{index}"]))
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        nodes,
        "peer",
        [helper.make_tensor_value_info("x", kind, ["rows", len(layers[0][0])])],
        [helper.make_tensor_value_info(value, kind, ["rows", len(layers[-1][1])])],
        constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    run = onnxruntime.InferenceSession(model.SerializeToString(), options).run
    outputs = [value]
    return lambda x: run(outputs, {"x": x})[0]


def sklearn_peer(layers):
    mlp = MLPRegressor(hidden_layer_sizes=[len(bias) for _, bias in layers[:-1]], activation="tanh")
    mlp.coefs_, mlp.intercepts_ = map(list, zip(*layers, strict=True))
    mlp.n_layers_, mlp.n_features_in_ = len(layers) + 1, len(layers[0][0])
    mlp.out_activation_ = "identity"
    return mlp.predict


def in_blocks(predict, x):
    return np.concatenate([predict(x[k : k + BLOCK_ROWS]) for k in range(0, len(x), BLOCK_ROWS)])


def seconds_per_call(call, calls):
    time.sleep(0.05)  # lets the last contender's threads stop spinning
    return seconds_of(call, calls)


def contenders(model, x, threads):
    """Each contender's fastest set-up, once its answers are checked."""
    layers, single, expected = folded_layers(model), x.astype(np.float32), model.predict(x)
    counts = {1, threads} if len(x) == 1 else {threads}
    peers = {
        "onnxruntime": (x, 1e-9, [onnx_peer(layers, np.float64, count) for count in counts]),
        "scikit-learn": (x, 1e-9, [sklearn_peer(layers)]),
        "float32": (single, 1e-3, [onnx_peer(layers, np.float32, count) for count in counts]),
    }
    chosen = {"wexp": partial(model.predict, x)}
    for name, (rows, tolerance, predictors) in peers.items():
        calls = [partial(predict, rows) for predict in predictors]
        if len(x) > BLOCK_ROWS:
            calls += [partial(in_blocks, predict, rows) for predict in predictors]
        for call in calls:
            if not np.abs(call().reshape(expected.shape) - expected).max() < tolerance:
                raise SystemExit(f"{name} disagrees with Wexp on S = {model.S}.")
        chosen[name] = min(calls, key=partial(seconds_per_call, calls=1 + 1000 // len(x)))
    return chosen


def ratio(theirs, ours):
    ratios = np.divide(theirs, ours)
    return f"{statistics.median(ratios):.1f}× ({ratios.min():.1f}–{ratios.max():.1f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=SHAPES, metavar="S")
    parser.add_argument("--rows", nargs="+", type=int, default=[1, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=usable_cores())
    arguments = parser.parse_args()
    set_threads(arguments.threads)
    threadpool_limits(arguments.threads)
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    print("| S | Rows | Wexp | onnxruntime | scikit-learn | Ratio | float32 onnxruntime | Ratio |")
    print("|---" * 8 + "|")
    for shape in arguments.shapes:
        model = make_model([int(width) for width in shape.split(",")], rng)
        for rows in arguments.rows:
            calls = contenders(model, rng.normal(1, 1, (rows, model.S[0])), arguments.threads)
            times = {name: [] for name in calls}
            for _ in range(arguments.repeats):
                for name, call in calls.items():
                    times[name].append(seconds_per_call(call, 1 + 2000 // rows))
            factor, unit = (1e6, "µs") if rows < 10_000 else (1e3, "ms")
            ours, runtime, sklearn, single = times.values()
            shown = [f"{statistics.median(each) * factor:.1f} {unit}" for each in times.values()]
            fastest = min(runtime, sklearn, key=statistics.median)
            cells = [model.S, f"{rows:,}", *shown[:3], ratio(fastest, ours), shown[3]]
            print("|", " | ".join(map(str, [*cells, ratio(single, ours)])), "|", flush=True)


if __name__ == "__main__":
    main()
