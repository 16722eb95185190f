"""Small generated tables for training tests."""

import numpy as np

XNOR = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [1, 0, 0, 1]}
XOR = {**XNOR, "y": [0, 1, 1, 0]}
# Trains on the numbers as they are, and on every row.
RAW = {"scaling": "none", "split": {"test": 0}}


def wave(count=120, noise=0.0, seed=0):
    """Inputs and targets of a smooth function."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (count, 3))
    y = np.sin(2 * x[:, :1]) + x[:, 1:2] * x[:, 2:] + rng.normal(0, noise, (count, 1))
    return x, y


def table_of(x, y):
    inputs = {f"x{i}": column for i, column in enumerate(x.T)}
    return inputs | {"y": np.ravel(y)}


def wave_table(*args, **kwargs):
    return table_of(*wave(*args, **kwargs))
