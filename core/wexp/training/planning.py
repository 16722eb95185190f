"""From a table and a spec to a plan: every open choice settled, and every check made."""

import math
from dataclasses import dataclass
from typing import Any, cast

from wexp.data.prepare import Examples, prepare
from wexp.data.scaling import Scaling, fit_scaling
from wexp.data.table import Table
from wexp.errors import InputError, LimitError
from wexp.limits import DEFAULT_LIMITS, MIB, Limits
from wexp.model import Model
from wexp.network.layout import Activation, HiddenActivation, Network, count_parameters
from wexp.optimizers import OPTIMIZERS, parse_hyperparameters
from wexp.spec import ScalingSpec, Spec, Stage
from wexp.training.auto import choose
from wexp.training.warm_start import inherit, start_from


@dataclass(frozen=True)
class Plan:
    spec: Spec
    """Resolved and self-contained: training the same table with it gives the same Wexp."""
    examples: Examples
    scaling: Scaling
    network: Network
    """One member's network."""
    warnings: list[str]


def plan(
    table: Table, spec: Spec, *, warm_start: Model | None = None, limits: Limits = DEFAULT_LIMITS
) -> Plan:
    """Raise `InputError` for all that can be known to be wrong without training."""
    examples = prepare(table, inherit(spec, warm_start) if warm_start else spec, limits)
    is_auto = spec.optimizer == "auto"
    spec = _with_defaults(choose(examples, limits) if is_auto else examples.spec, examples)
    S = cast(tuple[int, ...], tuple(spec.S or ()))
    hidden = cast(HiddenActivation, spec.network.hidden_activation)
    output = cast(Activation, spec.network.output_activation)
    network = Network(S, (*[hidden] * (len(S) - 2), output))
    _check_size(spec, network, limits)
    scaling = fit_scaling(examples, spec.scaling.inputs or "none", spec.scaling.targets or "none")
    if warm_start:
        spec = start_from(warm_start, spec, examples, scaling)
    _check_network(spec, network)
    _check_objective(spec, examples)
    warnings = [*table.warnings, *examples.warnings]
    values = len(examples.train_rows) * S[-1]
    free = sum(spec.network.mask) if spec.network.mask else network.D
    if not is_auto and free > values:
        warnings.append(
            f"The network has {free:,} parameters but only {values:,} training values, so it can "
            "overfit. Consider a smaller S, weight_decay, or the optimizer bayes or auto."
        )
    return Plan(spec, examples, scaling, network, warnings)


def _with_defaults(spec: Spec, examples: Examples) -> Spec:
    m, n, network = examples.x.shape[1], examples.y.shape[1], spec.network
    rule = m + n if network.hidden_rule == "sum" else round(math.sqrt(m + n))
    output = "linear"
    if examples.task == "classification":
        output = "softmax" if spec.loss == "cross_entropy" and n > 1 else "sigmoid"
    settled = {
        "hidden_activation": network.hidden_activation or "sigmoid",
        "output_activation": network.output_activation or output,
        "start": network.start or "fan_in",
        "hidden_rule": None,
        "a": None,
    }
    return spec.model_copy(
        update={
            **_settle_stage(spec),
            "then": [stage.model_copy(update=_settle_stage(stage)) for stage in spec.then],
            "S": [m, *spec.S[1:]] if spec.S else [m, rule + (network.a or 5), n],
            "network": network.model_copy(update=settled),
            "loss": spec.loss or "sse",
            "weight_decay": spec.weight_decay or 0.0,
            "label_smoothing": spec.label_smoothing or 0.0,
            "scaling": ScalingSpec(
                inputs=spec.scaling.inputs or "minmax", targets=spec.scaling.targets or "minmax"
            ),
            "restarts": spec.restarts or 1,
            "members": spec.members or 1,
        }
    )


def _settle_stage(stage: Stage) -> dict[str, Any]:
    stop = stage.stop
    if stop.max_iterations is None and not (stop.max_evaluations or stop.max_seconds):
        iterations = OPTIMIZERS[stage.optimizer].default_iterations
        stop = stop.model_copy(update={"max_iterations": iterations})
    settings = parse_hyperparameters(stage.optimizer, stage.hyperparameters)
    return {"hyperparameters": settings.model_dump(), "stop": stop}


def _check_size(spec: Spec, network: Network, limits: Limits) -> None:
    D = count_parameters(network.merged_structure(spec.members or 1))
    if limits.max_parameters < D:
        what = "The merged committee has" if network.D < D else f"S = {list(network.S)} has"
        raise LimitError(
            f"{what} {D:,} parameters, and the limit (max_parameters) is "
            f"{limits.max_parameters:,}. Use a smaller S{' or fewer members' * (network.D < D)}.",
            field="S",
        )
    for index, stage in enumerate(spec.stages):
        optimizer = OPTIMIZERS[stage.optimizer]
        settings = parse_hyperparameters(stage.optimizer, stage.hyperparameters)
        if (needed := optimizer.working_bytes(settings, network.D)) > limits.max_optimizer_bytes:
            raise LimitError(
                f"{stage.optimizer} would need {needed / MIB:,.0f} MiB for D = {network.D:,}, and "
                f"the limit (max_optimizer_bytes) is {limits.max_optimizer_bytes / MIB:,.0f} MiB: "
                f"{optimizer.when_too_large}.",
                field=_field(index, "optimizer"),
            )


def _check_network(spec: Spec, network: Network) -> None:
    for name in ("initial_wexp", "mask"):
        given = getattr(spec.network, name)
        if given is not None and len(given) != network.D:
            raise InputError(
                f"network.{name} has {len(given):,} entries, but S = {list(network.S)} has "
                f"D = {network.D:,}.",
                field=f"network.{name}",
            )
    if spec.network.mask is not None and not any(spec.network.mask):
        raise InputError("network.mask leaves no weight to train.", field="network.mask")
    if spec.network.initial_wexp is not None and spec.members != 1:
        raise InputError(
            "A committee's members need starts of their own: leave out members, or the start.",
            field="members",
        )


def _check_objective(spec: Spec, examples: Examples) -> None:
    output = spec.network.output_activation
    for field, is_asked in {
        "network.output_activation": output == "softmax" and output,
        "loss": spec.loss == "cross_entropy" and spec.loss,
        "label_smoothing": spec.label_smoothing,
    }.items():
        if is_asked and examples.task == "regression":
            message = f"{field} = {is_asked} is for classification, and this task is regression."
            raise InputError(message, field=field)
    if output == "softmax" and examples.y.shape[1] == 1:
        raise InputError("softmax needs two outputs: end S with 2, or use sigmoid.", field="S")
    if spec.loss == "cross_entropy" and output not in ("sigmoid", "softmax"):
        raise InputError(
            f"cross_entropy needs sigmoid or softmax outputs, not {output}.", field="loss"
        )
    for index, stage in enumerate(spec.stages):
        if spec.loss not in (losses := OPTIMIZERS[stage.optimizer].losses):
            raise InputError(
                f"{stage.optimizer} takes only the {' or '.join(losses)} loss. "
                f"For {spec.loss}, use lbfgs or adam.",
                field="loss",
            )
        if stage.optimizer == "bayes" and spec.weight_decay:
            message = "bayes finds its own weight decay. Leave weight_decay out, or use lm."
            raise InputError(message, field="weight_decay")
        if stage.stop.patience and not len(examples.validation_rows):
            raise InputError(
                "Early stopping needs validation rows: split.validation above 0, and a table "
                "of at least 10 rows.",
                field=_field(index, "stop.patience"),
            )


def _field(stage_index: int, name: str) -> str:
    return f"then.{stage_index - 1}.{name}" if stage_index else name
