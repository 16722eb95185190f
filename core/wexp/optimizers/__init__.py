"""The training methods, one a file. A new one needs only its line in `OPTIMIZERS`."""

from typing import Annotated

from pydantic import Field

from wexp.errors import InputError, suggest
from wexp.optimizers.adam import Adam
from wexp.optimizers.base import AnyOptimizer
from wexp.optimizers.bayes import Bayes
from wexp.optimizers.bp import Bp
from wexp.optimizers.cmaes import Cmaes
from wexp.optimizers.de import De
from wexp.optimizers.ga import Ga
from wexp.optimizers.gwo import Gwo
from wexp.optimizers.lbfgs import Lbfgs
from wexp.optimizers.lm import Lm
from wexp.optimizers.pso import Pso
from wexp.optimizers.rprop import Rprop
from wexp.schema import Schema

OPTIMIZERS: dict[str, type[AnyOptimizer]] = {
    "bp": Bp,
    "lm": Lm,
    "bayes": Bayes,
    "lbfgs": Lbfgs,
    "adam": Adam,
    "rprop": Rprop,
    "pso": Pso,
    "ga": Ga,
    "de": De,
    "cmaes": Cmaes,
    "gwo": Gwo,
}
OPTIMIZER_NAMES = tuple(OPTIMIZERS)


class AutoSettings(Schema):
    """Chooses the method, and whatever else is left open, from the training rows."""

    effort: Annotated[float, Field(ge=0.01, le=1000)] = 1.0
    """Multiplies the work that it plans."""


HYPERPARAMETERS: dict[str, type[Schema]] = {"auto": AutoSettings} | {
    name: optimizer.Settings for name, optimizer in OPTIMIZERS.items()
}


def parse_hyperparameters(name: str, values: object) -> Schema:
    if name not in HYPERPARAMETERS:
        hint = suggest(name, HYPERPARAMETERS)
        raise InputError(f"Unknown optimizer {name!r}. {hint}", field="optimizer", value=name)
    return HYPERPARAMETERS[name].parse(values, within="hyperparameters")
