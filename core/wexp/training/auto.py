"""`auto`: settles what the user left open, from the training rows."""

from wexp.data.prepare import Examples
from wexp.limits import Limits
from wexp.spec import Spec


def choose(examples: Examples, limits: Limits) -> Spec:
    spec = examples.spec
    is_squared = (
        examples.task == "regression" and not spec.weight_decay and spec.loss in (None, "sse")
    )
    return spec.replace(
        optimizer="bayes" if is_squared else "lbfgs",
        hyperparameters={},
        stop=spec.stop.replace(max_iterations=spec.stop.max_iterations or 100),
        network=spec.network.replace(hidden_activation=spec.network.hidden_activation or "tanh"),
        scaling={
            "inputs": spec.scaling.inputs or "zscore",
            "targets": spec.scaling.targets or "zscore",
        },
    )
