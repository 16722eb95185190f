"""Whole runs of the population methods against pyswarms, SciPy and cmaes.

Ours is `wexp.train` from a table to a scored model. The peers get ready arrays and a float32 NumPy
objective in the fastest of four set-ups: the whole population at once or member by member, on one
BLAS thread or on all. Both sides go through the same number of candidates.
"""

import argparse
import contextlib
import logging
import statistics
import tempfile
import time
from collections import defaultdict
from functools import partial

import cmaes
import numpy as np
from scipy.optimize import differential_evolution
from sklearn.datasets import load_iris
from threadpoolctl import threadpool_limits

import wexp
from benchmarks.problems import numpy_loss, one_by_one, problem
from benchmarks.timing import PAUSE, SHAPES, conclude, race, report, seconds_of
from wexp.network.layout import Network
from wexp.network.threads import usable_cores

SIZE = 50


def starts(network, seed):
    return network.random_wexp(np.random.default_rng(seed), SIZE)


def pyswarms_run(loss, network, iterations, seed=0, like_ours=True):
    # It writes a log file into the working folder.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        from pyswarms.single import GlobalBestPSO

        np.random.seed(seed)  # noqa: NPY002 - pyswarms draws from the global generator
        bounds = np.full(network.D, -10.0), np.full(network.D, 10.0)
        own = {"init_pos": starts(network, seed), "bh_strategy": "nearest"} if like_ours else {}
        options = {"w": 0.729844, "c1": 1.49618, "c2": 1.49618}
        swarm = GlobalBestPSO(SIZE, network.D, options, bounds, velocity_clamp=(-4, 4), **own)
        return swarm.optimize(loss, iterations + 1, verbose=False)[0]


def scipy_run(loss, network, iterations):
    return differential_evolution(
        lambda members: loss(members.T),
        [(-10, 10)] * network.D,
        strategy="currenttobest1bin",
        maxiter=iterations,
        init=starts(network, 0),
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        rng=0,
    ).fun


def cmaes_run(loss, network, iterations):
    kind = cmaes.SepCMA if network.D > 200 else cmaes.CMA
    strategy, best = kind(starts(network, 0)[0], 0.3, seed=0, population_size=SIZE), np.inf
    for _ in range(iterations):
        members = np.array([strategy.ask() for _ in range(SIZE)])
        losses = loss(members)
        strategy.tell(list(zip(members, losses, strict=True)))
        best = min(best, losses.min())
    return best


# None of the three libraries has a genetic algorithm, so SciPy's evolution stands in for one.
PEERS = {
    "pyswarms": (pyswarms_run, ["pso"]),
    "SciPy": (scipy_run, ["ga", "de"]),
    "cmaes": (cmaes_run, ["cmaes"]),
}


def our_run(name, table, iterations, seed=0, **fields):
    settings = {"particles" if name == "pso" else "population": SIZE}
    fields |= {"stop": {"max_iterations": iterations}, "split": {"test": 0}, "scaling": "none"}
    model = wexp.train(table, optimizer=name, hyperparameters=settings, seed=seed, **fields)
    return model.training.stages[0].loss * table.frame.height


def fastest_objective(network, x, y):
    """The set-up's name, its objective and its number of BLAS threads."""
    loss, population, found = numpy_loss(network, x, y), starts(network, 0), []
    for threads in {1, usable_cores()}:
        for name, objective in {"batched": loss, "looped": one_by_one(loss)}.items():
            with threadpool_limits(threads):
                seconds = min(seconds_of(partial(objective, population)) for _ in range(5))
            found.append((seconds, f"{name} on {threads}", objective, threads))
    return min(found)[1:]


def iris():
    print("PSO on 90 rows of iris: [4, 7, 3], 50 particles, 1,000 iterations")
    x, classes = (each[np.arange(150) % 5 < 3] for each in load_iris(return_X_y=True))
    x, y = (x - x.min(axis=0)) / np.ptp(x, axis=0), np.eye(3)[classes]
    network = Network((4, 7, 3), ("sigmoid", "sigmoid"))
    table = wexp.read_table(np.column_stack([x, classes]))
    ours = partial(our_run, "pso", table, 1000, S=[4, 7, 3])
    loss = numpy_loss(network, x, y)
    for name, objective in {"batched": loss, "one by one": one_by_one(loss)}.items():
        theirs = partial(pyswarms_run, objective, network, 1000)
        report("whole run", race({"wexp": ours, f"pyswarms, {name}": theirs}))
    peer = partial(pyswarms_run, loss, network, 1000)
    runs = {"wexp": ours, "pyswarms, our start": peer, "its own": partial(peer, like_ours=False)}
    medians = {name: statistics.median(map(run, range(10))) for name, run in runs.items()}
    print("median loss over 10 seeds:", *(f"{k} {v:.4f};" for k, v in medians.items()), "\n")


def shapes(library, count, rounds):
    peer, methods = PEERS[library]
    print(f"{' and '.join(methods)} against {library}: {SIZE} members, and the losses reached")
    ratios = {name: [] for name in methods}
    for rows, S in SHAPES[:count]:
        network, x, y = problem(rows, S)
        table = wexp.read_table(np.hstack([x, y]))
        iterations = int(np.clip(2e8 / rows / network.D, 50, 1000))
        fields = {"S": S, "targets": table.frame.columns[S[0] :], "task": "regression"}
        set_up, objective, threads = fastest_objective(network, x, y)
        runs = {name: partial(our_run, name, table, iterations, **fields) for name in methods}
        losses, times = {name: run() for name, run in runs.items()}, defaultdict(list)
        for _ in range(rounds):
            with threadpool_limits(threads):
                began = time.perf_counter()
                their_loss = peer(objective, network, iterations)
                times["peer"].append(time.perf_counter() - began)
            time.sleep(PAUSE)
            for name, run in runs.items():
                times[name].append(seconds_of(run))
        for name in methods:
            rival = f"{set_up}; losses {losses[name]:.4g}, {their_loss:.4g}"
            label = f"{name} {rows} × {S}, {iterations} it."
            ratios[name].append(report(label, {"wexp": times[name], rival: times["peer"]}))
    for name, found in ratios.items():
        conclude(found, name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["iris", *PEERS], nargs="+", default=["iris", *PEERS])
    parser.add_argument("--shapes", type=int, default=len(SHAPES), help="only the first so many")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    logging.disable()
    with np.errstate(over="ignore"):
        for part in arguments.only:
            iris() if part == "iris" else shapes(part, arguments.shapes, arguments.rounds)
