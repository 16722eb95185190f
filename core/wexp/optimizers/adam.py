"""Adam on mini-batches (Kingma and Ba, 2015), with decoupled decay (Loshchilov and Hutter, 2019).

    m ← β₁m + (1 − β₁)g      v ← β₂v + (1 − β₂)g²      w ← w − α·(m̂ / (√v̂ + ε) + decay·w)

g is the gradient per row. One iteration is one epoch, and its loss adds up the batches' losses.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import Field

from wexp.arrays import Floats, Indices, Reals
from wexp.network.jit import kernel, routine
from wexp.network.losses import backpropagate
from wexp.network.minibatch import LANES, NOISE_STARTS, add_noise, mark_rows
from wexp.network.objective import GRADIENT_EVALUATIONS, Objective
from wexp.network.passes import TILE_STRIPS, count_features
from wexp.network.rows import empty_strips
from wexp.network.simd import address, lanes, load, sqrt, store, zeros
from wexp.network.threads import LONGEST_CALL
from wexp.network.transposing import gather
from wexp.network.workspace import Workspace, allocate_rows
from wexp.optimizers.base import Optimizer, Pace, State
from wexp.schema import Schema

Schedule = Literal["constant", "linear", "cosine"]
_LINEAR, _COSINE = 1, 2
Share = Annotated[float, Field(ge=0, lt=1)]
# The rows of the table that the kernel works on, and the entries of its `terms`.
_W, _M, _V, _GRADIENT, _FREE, _IS_WEIGHT = range(6)
_RATE, _BETA1, _BETA2, _EPSILON, _DECAY, _PENALTY, _WARMUP, _SCHEDULE, _UPDATES = range(9)


class AdamSettings(Schema):
    """Adam on mini-batches: for large tables and large networks."""

    learning_rate: Annotated[float, Field(gt=0, le=1e12)] = 0.01
    """α, at the schedule's peak. Networks this small learn too slowly at the usual 0.001."""
    batch_size: Annotated[int, Field(ge=1, le=10**9)] = 32
    """Rows for each update."""
    beta1: Share = 0.9
    """Memory of the gradient's mean."""
    beta2: Share = 0.999
    """Memory of its square."""
    epsilon: Annotated[float, Field(ge=1e-12, le=1)] = 1e-8
    """ε."""
    schedule: Schedule = "constant"
    """How α falls to 0 over the budget."""
    warmup: Share = 0.0
    """Share of the budget over which α first rises from 0."""
    weight_decay: Annotated[float, Field(ge=0, le=1e6)] = 0.0
    """Decoupled decay: each update shrinks the weights by α times this."""
    input_noise: Annotated[float, Field(ge=0, le=1e6)] = 0.0
    """Standard deviation of fresh noise on the scaled inputs of every batch."""
    shuffle: bool = True
    """Form new batches in each epoch."""


@dataclass(kw_only=True)
class AdamState(State):
    m: Reals
    v: Reals


@routine
def _rate(update: int, terms: Floats) -> float:
    spent, warmup = (update - 0.5) / terms[_UPDATES], terms[_WARMUP]
    falling = (spent - warmup) / (1 - warmup)
    if falling < 0:
        share = spent / warmup
    elif terms[_SCHEDULE] == _COSINE:
        share = (1 + math.cos(math.pi * falling)) / 2
    else:
        share = 1 - falling if terms[_SCHEDULE] == _LINEAR else 1.0
    return float(terms[_RATE] * share)


@routine
def _update(table: Reals, rows: int, update: int, terms: Floats) -> None:
    beta1, beta2, penalty = terms[_BETA1], terms[_BETA2], terms[_PENALTY]
    rate, root = _rate(update, terms), math.sqrt(1 - beta2 ** float(update))
    stride = rate * root / (1 - beta1 ** float(update))
    epsilon, shrink = terms[_EPSILON] * root, terms[_DECAY] * rate
    w, m, v = address(table[_W]), address(table[_M]), address(table[_V])
    gradient, free = address(table[_GRADIENT]), address(table[_FREE])
    is_weight = address(table[_IS_WEIGHT])
    for k in range(table.shape[1] // lanes(w)):
        at = k * lanes(w)
        decaying = load(w + at) * load(is_weight + at)
        # The tiny term keeps an idle weight and its moments from going subnormal, which is slow.
        g = load(gradient + at) * (1 / rows) + (decaying * penalty + 1e-17)
        mean = load(m + at) * beta1 + g * (1 - beta1)
        square = load(v + at) * beta2 + g * g * (1 - beta2)
        change = mean * stride / (sqrt(square) + epsilon) + decaying * shrink
        store(m + at, mean)
        store(v + at, square)
        store(w + at, load(w + at) - change * load(free + at))
        store(gradient + at, zeros(w))


@kernel
def _run_batches(
    order: Indices,
    update: int,
    batch_size: int,
    terms: Floats,
    table: Reals,
    layers: Indices,
    loss: int,
    x: Reals,
    y: Reals,
    noise: Reals,
    x_tile: Reals,
    y_tile: Reals,
    values: Reals,
    deltas: Reals,
) -> float:
    """Go on from `update` updates, over the rows in `order`. Returns the sum of their losses."""
    m, n = x_tile.shape[1] - 1, y_tile.shape[1] - 1
    inputs, targets, spaces = address(x_tile), address(y_tile), (address(values), address(deltas))
    w, gradient = address(table[_W]), address(table[_GRADIENT])
    result, done = 0.0, 0
    while done < len(order):
        rows = min(batch_size, len(order) - done)
        end, update = done + rows, update + 1
        while done < end:
            count = min(end - done, len(x_tile) * LANES)
            strips = (count + LANES - 1) // LANES
            gather(inputs, m, address(x), x.shape[1], address(order) + done, count)
            gather(targets, n, address(y), y.shape[1], address(order) + done, count)
            mark_rows(targets, n, count)
            if len(noise):
                add_noise(inputs, m, strips, address(noise), order[done] + update * TILE_STRIPS)
            result += backpropagate(w, layers, loss, inputs, targets, strips, *spaces, gradient)
            done += count
        _update(table, rows, update, terms)
    return result


class Adam(Optimizer[AdamSettings, AdamState]):
    Settings, State = AdamSettings, AdamState
    keeps_last = True

    def __init__(
        self, objective: Objective, settings: AdamSettings, rng: np.random.Generator
    ) -> None:
        super().__init__(objective, settings, rng)
        s, rows, table = settings, objective.rows, allocate_rows(6, self.D, np.float32)
        table[_FREE, : self.D] = objective.mask
        table[_IS_WEIGHT, : self.D] = objective.network.is_weight
        self.live = tuple(table[:_GRADIENT, : self.D])
        self.order, self.batch_size = np.arange(rows.count), min(s.batch_size, rows.count)
        self.batches = math.ceil(rows.count / self.batch_size)
        work = GRADIENT_EVALUATIONS * objective.work * (1 + 32 / self.batch_size)
        self.batches_at_once = max(1, int(LONGEST_CALL * self.batches / work))
        decays = s.weight_decay, objective.weight_decay / rows.count
        schedule = s.warmup, get_args(Schedule).index(s.schedule), 1
        self.terms = np.array([s.learning_rate, s.beta1, s.beta2, s.epsilon, *decays, *schedule])
        pool = NOISE_STARTS + rows.m * LANES if s.input_noise else 0
        space = TILE_STRIPS * count_features(objective.network)
        self.arguments: tuple[Any, ...] = (
            self.batch_size,
            self.terms,
            table,
            objective.layers,
            objective.loss_code,
            *rows.matrices(np.float32),
            s.input_noise * rng.standard_normal(pool, np.float32),
            *empty_strips(TILE_STRIPS * LANES, rows.m, rows.n, np.float32),
            *Workspace(np.float32, space, space).buffers,
        )

    @property
    def regularises(self) -> bool:
        return bool(self.settings.weight_decay or self.settings.input_noise)

    @property
    def evaluations_per_iteration(self) -> int:
        return GRADIENT_EVALUATIONS

    def init(self, start: Floats, is_warm: bool) -> AdamState:
        moments = np.zeros(self.D, np.float32)
        return AdamState(wexp=start, loss=self.objective.loss(start), m=moments, v=moments)

    def step(self, state: AdamState, pace: Pace) -> None:
        if state.wexp is not self.live[_W]:  # A new or resumed state moves into the table.
            for row, values in zip(self.live, (state.wexp, state.m, state.v), strict=True):
                row[:] = values
            state.wexp, state.m, state.v = self.live
        objective, loss = self.objective, 0.0
        order = self.rng.permutation(self.order) if self.settings.shuffle else self.order
        self.terms[_UPDATES] = max(pace.horizon, state.iterations + 1) * self.batches
        for batch in range(0, self.batches, self.batches_at_once):
            if batch:
                objective.poll()
            rows = order[batch * self.batch_size : (batch + self.batches_at_once) * self.batch_size]
            loss += _run_batches(rows, state.iterations * self.batches + batch, *self.arguments)
        state.loss = loss + objective.penalty(state.wexp)
        state.iterations += 1
        state.evaluations += GRADIENT_EVALUATIONS
