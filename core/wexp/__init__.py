"""Wexp turns a table into a small, accurate neural network."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wexp.errors import InputError, LimitError, WexpError

if TYPE_CHECKING:
    from wexp.data.reading import read_table
    from wexp.estimators import WexpClassifier as WexpClassifier
    from wexp.estimators import WexpRegressor as WexpRegressor
    from wexp.model import Model
    from wexp.spec import Spec
    from wexp.studies.running import compare
    from wexp.training import train

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "LimitError",
    "Model",
    "Spec",
    "WexpError",
    "compare",
    "read_table",
    "train",
]

# Loaded on first use, so that the client and `wexp --help` do not wait for Numba.
_HOME_OF = {
    "Model": "wexp.model",
    "Spec": "wexp.spec",
    # These two need scikit-learn, so `import *` leaves them out.
    "WexpClassifier": "wexp.estimators",
    "WexpRegressor": "wexp.estimators",
    "compare": "wexp.studies.running",
    "read_table": "wexp.data.reading",
    "train": "wexp.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'wexp' has no attribute {name!r}")
    return getattr(import_module(_HOME_OF[name]), name)
