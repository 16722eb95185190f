"""Whole runs of the population methods against pyswarms, SciPy and cmaes.

Ours is `wexp.train` from a table to a scored model. The peers get ready arrays and a float32 NumPy
objective, both for the whole population at once and member by member; the faster counts. Both
sides make the same number of evaluations.
"""

import argparse
import contextlib
import logging
import statistics
import tempfile
from functools import partial

import cmaes
import numpy as np
from scipy.optimize import differential_evolution
from sklearn.datasets import load_iris

import wexp
from benchmarks.problems import numpy_loss, one_by_one, problem
from benchmarks.timing import SHAPES, conclude, race, report
from wexp.network.layout import Network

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
PEERS = {"pso": pyswarms_run, "ga": scipy_run, "de": scipy_run, "cmaes": cmaes_run}


def our_run(name, table, iterations, seed=0, **fields):
    settings = {"particles" if name == "pso" else "population": SIZE}
    fields |= {"stop": {"max_iterations": iterations}, "split": {"test": 0}, "scaling": "none"}
    model = wexp.train(table, optimizer=name, hyperparameters=settings, seed=seed, **fields)
    return model.training.stages[0].loss * table.frame.height


def contenders(name, network, x, y, iterations, ours):
    loss, peer = numpy_loss(network, x, y), PEERS[name]
    library = peer.__name__.removesuffix("_run")
    return {
        "wexp": ours,
        f"{library}, batched": partial(peer, loss, network, iterations),
        f"{library}, looped": partial(peer, one_by_one(loss), network, iterations),
    }


def iris():
    print("PSO on 90 rows of iris: [4, 7, 3], 50 particles, 1,000 iterations")
    x, classes = (each[np.arange(150) % 5 < 3] for each in load_iris(return_X_y=True))
    x, y = (x - x.min(axis=0)) / np.ptp(x, axis=0), np.eye(3)[classes]
    network = Network((4, 7, 3), ("sigmoid", "sigmoid"))
    table = wexp.read_table(np.column_stack([x, classes]))
    ours = partial(our_run, "pso", table, 1000, S=[4, 7, 3])
    times = race(contenders("pso", network, x, y, 1000, ours))
    for name in list(times)[1:]:
        report("whole run", {"wexp": times["wexp"], name: times[name]})
    peer = partial(pyswarms_run, numpy_loss(network, x, y), network, 1000)
    runs = {"wexp": ours, "pyswarms, our start": peer, "its own": partial(peer, like_ours=False)}
    medians = {name: statistics.median(map(run, range(10))) for name, run in runs.items()}
    print("median loss over 10 seeds:", *(f"{k} {v:.4f};" for k, v in medians.items()), "\n")


def shapes(methods, count):
    for name in methods:
        print(f"{name}: {SIZE} members, and the losses reached: ours, the peer's")
        ratios = []
        for rows, S in SHAPES[:count]:
            network, x, y = problem(rows, S)
            table, iterations = (
                wexp.read_table(np.hstack([x, y])),
                int(np.clip(1e8 / rows / network.D, 8, 500)),
            )
            fields = {"S": S, "targets": table.frame.columns[S[0] :], "task": "regression"}
            ours = partial(our_run, name, table, iterations, **fields)
            racers = contenders(name, network, x, y, iterations, ours)
            losses = [racers[key]() for key in list(racers)[:2]]
            ratios.append(report(f"{rows} × {S}, {iterations} it.", race(racers, rounds=2)))
            print(f"{'':34} losses {losses[0]:.4g}, {losses[1]:.4g}")
        conclude(ratios)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["iris", "shapes"])
    parser.add_argument("--methods", choices=PEERS, nargs="+", default=list(PEERS))
    parser.add_argument(
        "--shapes", type=int, default=len(SHAPES), help="run only the first so many"
    )
    arguments = parser.parse_args()
    logging.disable()
    with np.errstate(over="ignore"):
        if arguments.only != "shapes":
            iris()
        if arguments.only != "iris":
            shapes(arguments.methods, arguments.shapes)
