"""The tables that the page offers to someone who has none at hand."""

import numpy as np

# iris.csv is scikit-learn's copy of the table in Fisher's paper.
EXAMPLES = [
    {
        "file": "iris.csv",
        "title": "Iris",
        "summary": "Tell three species of flower apart by four measurements.",
        "credit": "Data: R. A. Fisher (1936)",
    },
    {
        "file": "throws.csv",
        "title": "Throws",
        "summary": "Predict how far a ball flies from its speed, angle and height.",
        "credit": "Generated, with 0.5 m of noise",
    },
    {
        "file": "xor.csv",
        "title": "XOR",
        "summary": "Four rows that no straight line can separate.",
        "credit": "The classic test of a hidden layer",
    },
]

_GRAVITY = 9.81
_THROWS = 400


def throws() -> bytes:
    """The range of a projectile without drag, as CSV."""
    random = np.random.default_rng(0)
    launches = random.uniform((8, 10, 0), (30, 80, 10), (_THROWS, 3)).round(1)
    speed, angle, height = launches.T
    up, forward = speed * np.sin(np.radians(angle)), speed * np.cos(np.radians(angle))
    seconds = (up + np.sqrt(up**2 + 2 * _GRAVITY * height)) / _GRAVITY
    distance = forward * seconds + random.normal(0, 0.5, _THROWS)
    rows = np.column_stack((launches, distance.round(2))).tolist()
    lines = ["speed,angle,height,distance", *(",".join(map(str, row)) for row in rows)]
    return "\n".join([*lines, ""]).encode()
