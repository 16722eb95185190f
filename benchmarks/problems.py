"""Generated problems, and the network in NumPy as a peer's user would write it."""

from itertools import pairwise

import numpy as np

from wexp.network.layout import Network


def problem(rows, S, hidden="sigmoid"):
    """A network with linear outputs, and rows in [0, 1] that a random network labelled."""
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(rows, S[0]))
    y = np.tanh((x - 0.5) @ rng.normal(0, 4 / np.sqrt(S[0]), (S[0], 5))) @ rng.normal(
        size=(5, S[-1])
    )
    y = (y - y.min(axis=0)) / np.ptp(y, axis=0)
    return Network(tuple(S), (hidden,) * (len(S) - 2) + ("linear",)), x, y


def layers_of(S, wexp):
    """Weights (…, neurons, inputs) and thresholds (…, neurons, 1), in any array library."""
    start = 0
    for inputs, neurons in pairwise(S):
        end = start + (inputs + 1) * neurons
        block = wexp[..., start:end].reshape((*wexp.shape[:-1], neurons, inputs + 1))
        yield block[..., :-1], block[..., -1:]
        start = end


def numpy_loss(network, x, y):
    """½Σδ² of one Wexp or of a population: float32, feature-major and in place."""
    inputs, targets = (np.ascontiguousarray(each.T, np.float32) for each in (x, y))

    def loss(wexp):
        values = inputs
        layers = layers_of(network.S, wexp.astype(np.float32, copy=False))
        for (weights, theta), name in zip(layers, network.activations, strict=True):
            values = np.ascontiguousarray(weights) @ values
            if name == "sigmoid":
                np.exp(np.subtract(theta, values, out=values), out=values)
                values += 1
                np.reciprocal(values, out=values)
            else:
                values -= theta
        values -= targets
        return 0.5 * np.einsum("...jk,...jk->...", values, values)

    return loss


def one_by_one(loss):
    return lambda population: np.array([loss(wexp) for wexp in population])
