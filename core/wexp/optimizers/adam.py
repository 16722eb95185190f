"""Adam on mini-batches (Kingma and Ba, 2015), with decoupled decay (Loshchilov and Hutter, 2019).

    m ← β₁m + (1 − β₁)g      v ← β₂v + (1 − β₂)g²      w ← w − α·(m̂ / (√v̂ + ε) + decay·w)

g is the gradient per row. One iteration is one epoch, and its loss adds up the batches' losses.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from wexp.arrays import Floats, Indices, Reals
from wexp.network.jit import kernel, routine
from wexp.network.losses import backpropagate
from wexp.network.objective import GRADIENT_EVALUATIONS, Objective
from wexp.network.passes import TILE_STRIPS, count_features
from wexp.network.rows import empty_strips, round_up
from wexp.network.simd import Pointer, address, lanes, load, sqrt, store, zeros
from wexp.network.threads import LONGEST_CALL
from wexp.network.workspace import Workspace, allocate
from wexp.optimizers.base import Optimizer, Pace, State
from wexp.schema import Schema

Share = Annotated[float, Field(ge=0, lt=1)]
_LANES = 16
# The rows of the table that the kernel works on.
_W, _M, _V, _GRADIENT, _FREE, _IS_WEIGHT = range(6)


class AdamSettings(Schema):
    """Adam on mini-batches: for large tables and large networks."""

    learning_rate: Annotated[float, Field(gt=0, le=1e12)] = 1e-3
    """α, at the schedule's peak."""
    batch_size: Annotated[int, Field(ge=1, le=10**9)] = 32
    """Rows for each update."""
    beta1: Share = 0.9
    """Memory of the gradient's mean."""
    beta2: Share = 0.999
    """Memory of its square."""
    epsilon: Annotated[float, Field(ge=1e-12, le=1)] = 1e-8
    """ε."""
    schedule: Literal["constant", "linear", "cosine"] = "constant"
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
    updates: int = 0


@routine
def _gather(tile: Pointer, rows: Reals, features: int, picked: Pointer, count: int) -> None:
    for k in range(count):
        row, cell = (
            address(rows[picked[k]]),
            tile + (k // _LANES * (features + 1) * _LANES + k % _LANES),
        )
        for i in range(features):
            cell[i * _LANES] = row[i]


@routine
def _update(table: Reals, rows: int, rate: float, updates: int, terms: Floats) -> None:
    beta1, beta2, epsilon, decay, penalty = terms[0], terms[1], terms[2], terms[3], terms[4]
    root = math.sqrt(1 - beta2 ** float(updates))
    stride = rate * root / (1 - beta1 ** float(updates))
    w, m, v = address(table[_W]), address(table[_M]), address(table[_V])
    gradient, free = address(table[_GRADIENT]), address(table[_FREE])
    for k in range(table.shape[1] // lanes(w)):
        at = k * lanes(w)
        decaying = load(w + at) * load(address(table[_IS_WEIGHT]) + at)
        # The tiny term keeps an idle weight's moments from going subnormal, which is slow.
        g = load(gradient + at) * (1 / rows) + (decaying * penalty + 1e-17)
        mean = load(m + at) * beta1 + g * (1 - beta1)
        square = load(v + at) * beta2 + g * g * (1 - beta2)
        change = mean * stride / (sqrt(square) + epsilon * root) + decaying * (rate * decay)
        store(m + at, mean)
        store(v + at, square)
        store(w + at, load(w + at) - change * load(free + at))
        store(gradient + at, zeros(w))


@kernel
def _run_batches(
    table: Reals,
    layers: Indices,
    loss: int,
    x: Reals,
    y: Reals,
    order: Indices,
    batch_size: int,
    rates: Floats,
    updates: int,
    terms: Floats,
    noise: Reals,
    noise_starts: Indices,
    x_tile: Reals,
    y_tile: Reals,
    values: Reals,
    deltas: Reals,
) -> float:
    """One update for each entry of `rates`. Returns the sum of the batches' losses."""
    m, n, result = x_tile.shape[1] - 1, y_tile.shape[1] - 1, 0.0
    inputs, targets = address(x_tile), address(y_tile)
    w, gradient = address(table[_W]), address(table[_GRADIENT])
    for batch in range(len(rates)):
        first, end = batch * batch_size, min((batch + 1) * batch_size, len(order))
        while first < end:
            count = min(end - first, len(x_tile) * _LANES)
            strips = (count + _LANES - 1) // _LANES
            _gather(inputs, x, m, address(order) + first, count)
            _gather(targets, y, n, address(order) + first, count)
            for k in range(strips * _LANES):
                y_tile[k // _LANES, n, k % _LANES] = k < count
            for strip in range(strips if len(noise) else 0):
                jitter = address(noise) + noise_starts[first // _LANES + strip]
                for i in range(m):
                    cell = address(x_tile[strip, i])
                    store(cell, load(cell) + load(jitter + i * _LANES))
            spaces = address(values), address(deltas)
            result += backpropagate(w, layers, loss, inputs, targets, strips, *spaces, gradient)
            first += count
        _update(table, end - batch * batch_size, rates[batch], updates + batch + 1, terms)
    return result


class Adam(Optimizer[AdamSettings, AdamState]):
    Settings, State = AdamSettings, AdamState
    default_iterations = 200
    keeps_last = True

    def __init__(
        self, objective: Objective, settings: AdamSettings, rng: np.random.Generator
    ) -> None:
        super().__init__(objective, settings, rng)
        s, rows, length = settings, objective.rows, round_up(self.D, _LANES)
        self.table = allocate(6 * length // _LANES, np.float32)[: 6 * length].reshape(6, length)
        self.table[_FREE, : self.D] = objective.mask
        self.table[_IS_WEIGHT, : self.D] = objective.network.is_weight
        penalty = objective.weight_decay / rows.count
        self.terms = np.array([s.beta1, s.beta2, s.epsilon, s.weight_decay, penalty])
        space = TILE_STRIPS * count_features(objective.network)
        tiles = empty_strips(TILE_STRIPS * _LANES, rows.m, rows.n, np.float32)
        self.buffers = *tiles, *Workspace(np.float32, space, space).buffers
        self.batch_size = min(s.batch_size, rows.count)
        self.batches = math.ceil(rows.count / self.batch_size)
        batch_work = (
            GRADIENT_EVALUATIONS * objective.work * (1 + 32 / self.batch_size) / self.batches
        )
        self.batches_at_once = max(1, int(LONGEST_CALL / batch_work))
        # Fresh Gaussians would cost more than the pass itself, so strips read a pool at random.
        pool = 4096 + rows.m * _LANES if s.input_noise else 0
        self.noise = s.input_noise * rng.standard_normal(pool, np.float32)

    @property
    def regularises(self) -> bool:
        return bool(self.settings.weight_decay or self.settings.input_noise)

    @property
    def evaluations_per_iteration(self) -> int:
        return GRADIENT_EVALUATIONS

    def init(self, start: Floats, is_warm: bool) -> AdamState:
        wexp, moments = start.astype(np.float32), np.zeros(self.D, np.float32)
        loss = float(self.objective.losses(wexp[np.newaxis])[0])
        return AdamState(wexp=wexp, loss=loss, m=moments, v=moments)

    def step(self, state: AdamState, pace: Pace) -> None:
        objective, count, table = self.objective, self.objective.rows.count, self.table[:, : self.D]
        table[_W], table[_M], table[_V] = state.wexp, state.m, state.v
        order = self.rng.permutation(count) if self.settings.shuffle else np.arange(count)
        rates = self._rates(state.iterations, pace.horizon)
        loss = 0.0
        for first in range(0, self.batches, self.batches_at_once):
            objective.poll()
            end = first + self.batches_at_once
            rows = order[first * self.batch_size : end * self.batch_size]
            starts = (
                rows
                if not len(self.noise)
                else self.rng.integers(4096, size=len(rows) // _LANES + 2)
            )
            loss += _run_batches(
                self.table,
                objective.layers,
                objective.loss_code,
                *objective.rows.matrices(np.float32),
                rows,
                self.batch_size,
                rates[first:end],
                state.updates + first,
                self.terms,
                self.noise,
                starts,
                *self.buffers,
            )
        state.wexp, state.m, state.v = table[:_GRADIENT].copy()
        state.loss = loss + (float(objective.penalty(state.wexp)) if objective.weight_decay else 0)
        state.updates += self.batches
        state.iterations += 1
        state.evaluations += GRADIENT_EVALUATIONS

    def _rates(self, epoch: int, horizon: float) -> Floats:
        s = self.settings
        spent = (epoch + (np.arange(self.batches) + 0.5) / self.batches) / max(horizon, epoch + 1)
        falling = (spent - s.warmup) / (1 - s.warmup)
        if s.schedule == "cosine":
            shape = (1 + np.cos(np.pi * falling)) / 2
        else:
            shape = 1 - falling * (s.schedule == "linear")
        rates: Floats = s.learning_rate * np.where(falling < 0, spent / (s.warmup or 1), shape)
        return rates
