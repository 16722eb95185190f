"""Carry out a plan, and make a model of the result."""

import numpy as np

from wexp.arrays import Floats, Indices
from wexp.errors import InputError
from wexp.model import Model, build_model
from wexp.network.objective import Objective
from wexp.network.rows import Rows
from wexp.record import History, StageRecord, TrainingRecord
from wexp.training.ledger import Start
from wexp.training.loop import Loop, per_row
from wexp.training.monitor import Monitor
from wexp.training.planning import Plan


def fit(plan: Plan, monitor: Monitor) -> Model:
    members, record = _train(plan, monitor)
    network, wexp = plan.network.merge(members) if len(members) > 1 else (plan.network, members[0])
    warnings = list(plan.warnings)
    warnings += [
        f"{stage.optimizer} diverged after {stage.iterations:,} iterations, so its best finite "
        "weights were kept. Take smaller steps, or scale the data."
        for stage in record.stages
        if stage.stop_reason == "diverged"
    ]
    return build_model(plan.examples, plan.scaling, network, wexp, plan.spec, record, warnings)


def _train(plan: Plan, monitor: Monitor) -> tuple[list[Floats], TrainingRecord]:
    spec, examples, loss = plan.spec, plan.examples, plan.spec.loss or "sse"
    mask = None if spec.network.mask is None else np.array(spec.network.mask, np.float64)
    rows = _scaled_rows(plan, examples.train_rows)
    objective = Objective(plan.network, rows, loss, spec.weight_decay or 0, mask)
    validation = None
    if len(examples.validation_rows):
        validation = Objective(plan.network, _scaled_rows(plan, examples.validation_rows), loss)
    loop = Loop(spec, objective, validation, monitor)
    ledger = loop.run()
    if not all(np.isfinite(start.stages[-1].final_loss) for start in ledger.kept):
        raise InputError(
            "The loss is not finite even at the start. Scale the data, or start from smaller "
            "weights.",
            field="scaling" if spec.network.initial_wexp is None else "network.initial_wexp",
        )
    shown = ledger.kept[0]
    stages = [
        StageRecord(
            optimizer=stage.optimizer,
            stop_reason=run.stop_reason or "stopped",
            iterations=run.iterations,
            evaluations=run.evaluations,
            loss=per_row(run.final_loss, objective),
        )
        for stage, run in zip(spec.stages, shown.stages, strict=False)
    ]
    record = TrainingRecord(
        stop_reason="stopped" if loop.was_stopped else stages[-1].stop_reason,
        iterations=ledger.iterations,
        evaluations=ledger.evaluations,
        seconds=ledger.seconds,
        stages=stages,
        history=_history(shown, objective, validation),
    )
    return [start.wexp for start in ledger.kept], record


def _scaled_rows(plan: Plan, positions: Indices) -> Rows:
    x, y, smoothing = plan.examples.x, plan.examples.y, plan.spec.label_smoothing or 0

    def source(rows: slice) -> tuple[Floats, Floats]:
        targets = plan.scaling.targets.apply(y[positions[rows]])
        targets = targets * (1 - smoothing) + smoothing / max(2, y.shape[1])
        return plan.scaling.inputs.apply(x[positions[rows]]), targets

    return Rows(len(positions), x.shape[1], y.shape[1], source)


def _history(start: Start, objective: Objective, validation: Objective | None) -> History:
    columns: dict[str, list[float | None]] = {name: [] for name in History.model_fields}
    iterations = evaluations = 0
    for index, run in enumerate(start.stages):
        columns["iteration"] += [iterations + point.iteration for point in run.curve]
        columns["evaluations"] += [evaluations + point.evaluations for point in run.curve]
        columns["stage"] += [index] * len(run.curve)
        columns["loss"] += [point.loss / objective.rows.count for point in run.curve]
        columns["validation_loss"] += [per_row(p.validation_loss, validation) for p in run.curve]
        iterations, evaluations = iterations + run.iterations, evaluations + run.evaluations
    return History.model_validate(columns)
