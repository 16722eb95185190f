"""The named optimizers on real tables: at their defaults, and `lm` against scikit-learn's L-BFGS.

All on one thread, under the protocol of `tables`.
"""

import argparse
import statistics
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import wexp
from benchmarks.accuracy import ours
from benchmarks.tables import problems, relative
from wexp.network.threads import set_threads
from wexp.optimizers import OPTIMIZERS
from wexp.training import warm_up

THEN_LM = {"stop": {"max_iterations": 100}, "then": [{"optimizer": "lm"}]}
SPECS = {name: {"optimizer": name} for name in ("auto", *OPTIMIZERS)} | {
    "lm, patience 6": {"optimizer": "lm", "stop": {"patience": 6}},
    "pso then lm": {"optimizer": "pso", **THEN_LM},
    "ga then lm": {"optimizer": "ga", **THEN_LM},
}


def defaults(tables):
    """Test errors. Tables on which one `lm` iteration is costly are left out."""
    tables = [splits for splits in tables if splits[0].train.size < 30_000]
    print(f"{'':15}", *(f"{each[0].name[:8]:>8}" for each in tables), "  to auto  seconds")
    reference = None
    for name, spec in SPECS.items():
        runs = [[ours(each, seed, **spec) for seed, each in enumerate(splits)] for splits in tables]
        errors, seconds = np.mean(runs, axis=1).T
        reference = errors if reference is None else reference
        summary = f"{relative(errors, reference):9.2f} {statistics.geometric_mean(seconds):8.3f}"
        print(f"{name:15}", *(f"{error:8.4f}" for error in errors), summary, flush=True)
    print()


def lm_against_lbfgs(tables):
    print("Time to the training error of scikit-learn's L-BFGS (12 tanh units, 1,000 iterations)")
    ratios = []
    for splits in (splits for splits in tables if splits[0].task == "regression"):
        found = [run for seed, problem in enumerate(splits) for run in sooner(problem, seed)]
        sooners = [ratio for ratio, _ in found]
        ratios.append(statistics.geometric_mean(sooners))
        print(
            f"{splits[0].name:22} {ratios[-1]:6.1f}× ({min(sooners):.1f} to {max(sooners):.1f}), "
            f"not reached in {sum(not reached for _, reached in found)} of {len(found)}",
            flush=True,
        )
    print(f"{'geometric mean':22} {statistics.geometric_mean(ratios):6.1f}×")


def sooner(problem, seed):
    """How many times sooner the whole of `wexp.train` gets there, and whether it does.

    Five seeds of ours race each run of theirs. A start that ends in a worse minimum is paid for
    in full, and then the next begins.
    """
    x, y = problem.arrays()[0], problem.train[problem.targets].to_numpy()
    y = (y - y.mean(axis=0)) / y.std(axis=0)
    settings = {"activation": "tanh", "solver": "lbfgs", "max_iter": 1000, "alpha": 0, "tol": 0}
    mlp = MLPRegressor(hidden_layer_sizes=(12,), random_state=seed, **settings)
    began = time.perf_counter()
    mlp.fit(x, y.squeeze())
    theirs = time.perf_counter() - began
    table = wexp.read_table(np.hstack([x, y]))
    train = partial(
        wexp.train,
        table,
        targets=table.frame.columns[x.shape[1] :],
        task="regression",
        optimizer="lm",
        S=[None, 12, y.shape[1]],
        network={"hidden_activation": "tanh"},
        stop={"sse": float(((mlp.predict(x).reshape(y.shape) - y) ** 2).sum())},
        scaling="none",
        split={"test": 0},
        restarts=10,
    )
    for start in range(5):
        began = time.perf_counter()
        reached = train(seed=5 * seed + start).stop_reason == "target_reached"
        yield theirs / (time.perf_counter() - began), reached


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="CSV files, each with its target last")
    parser.add_argument("--only", choices=["defaults", "lm"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    warm_up()
    set_threads(1)
    with threadpool_limits(1):
        for name, part in {"defaults": defaults, "lm": lm_against_lbfgs}.items():
            if arguments.only in (None, name):
                part(list(problems(arguments.folder)))
