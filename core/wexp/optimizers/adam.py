"""Adam on mini-batches (Kingma and Ba, 2015), with decoupled decay (Loshchilov and Hutter, 2019).

    m ← β₁m + (1 − β₁)g      v ← β₂v + (1 − β₂)g²      w ← w − α·(m̂ / (√v̂ + ε) + decay·w)

g is the gradient per row. One iteration is one epoch, and its loss adds up the batches' losses.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import Field

from wexp.arrays import Floats, Indices, Reals
from wexp.network.draws import shuffle
from wexp.network.jit import kernel, routine
from wexp.network.losses import backpropagate
from wexp.network.minibatch import LANES, NOISE_STARTS, add_noise, fetch_row, mark_rows
from wexp.network.objective import GRADIENT_EVALUATIONS, Objective, forward_work
from wexp.network.passes import INPUTS, NEURONS, TILE_STRIPS, count_features
from wexp.network.simd import address, load, sqrt, store, variable, zeros
from wexp.network.tasks import task
from wexp.network.team import WORTH_SHARING, muster, share
from wexp.network.threads import LONGEST_CALL
from wexp.network.transposing import gather
from wexp.network.workspace import allocate_rows, allocate_tiles
from wexp.optimizers.base import Optimizer, Pace, State
from wexp.schema import Schema

Schedule = Literal["constant", "linear", "cosine"]
_LINEAR, _COSINE = 1, 2
Share = Annotated[float, Field(ge=0, lt=1)]
# The rows of the table that the kernel works on, and the entries of its `terms`.
_W, _M, _V, _FREE, _IS_WEIGHT = range(5)
_RATE, _BETA1, _BETA2, _EPSILON, _DECAY, _PENALTY, _WARMUP, _SCHEDULE, _UPDATES = range(9)
# The entries that describe the current batch: where it starts, its size, and its update's number.
_FIRST, _ROWS, _NUMBER = range(3)
_LEAST_ROWS_IN_A_PART, _MOST_PARTS = 64, 16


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
        factor = spent / warmup
    elif terms[_SCHEDULE] == _COSINE:
        factor = (1 + math.cos(math.pi * falling)) / 2
    else:
        factor = 1 - falling if terms[_SCHEDULE] == _LINEAR else 1.0
    return float(terms[_RATE] * factor)


@task
def _learn(
    part: int,
    seat: int,
    batch: Indices,
    gradients: Reals,
    losses: Floats,
    order: Indices,
    wexp: Reals,
    layers: Indices,
    loss: int,
    x: Reals,
    y: Reals,
    noise: Reals,
    x_tiles: Reals,
    y_tiles: Reals,
    values: Reals,
    deltas: Reals,
) -> None:
    """Add the gradient and the loss of one part of the batch to that part's own sums."""
    m, n, w = layers[0, INPUTS], layers[-1, NEURONS], address(wexp)
    inputs, targets = address(x_tiles[part]), address(y_tiles[part])
    spaces = address(values[part]), address(deltas[part]), address(gradients[part])
    rows = -(-batch[_ROWS] // (len(gradients) * LANES)) * LANES
    done = batch[_FIRST] + part * rows
    end = min(done + rows, batch[_FIRST] + batch[_ROWS])
    while done < end:
        count = min(end - done, TILE_STRIPS * LANES)
        strips = (count + LANES - 1) // LANES
        gather(inputs, m, address(x), x.shape[1], address(order) + done, count)
        gather(targets, n, address(y), y.shape[1], address(order) + done, count)
        for k in range(done + batch[_ROWS], min(done + batch[_ROWS] + count, len(order))):
            fetch_row(x, order[k])
            fetch_row(y, order[k])
        mark_rows(targets, n, count)
        if len(noise):
            add_noise(inputs, m, strips, address(noise), order[done] + batch[_NUMBER] * TILE_STRIPS)
        losses[part, 0] += backpropagate(w, layers, loss, inputs, targets, strips, *spaces)
        done += count


@task
def _update(
    part: int, seat: int, batch: Indices, gradients: Reals, table: Reals, terms: Floats
) -> None:
    """Move one part of the weights, and clear their gradients."""
    beta1, beta2, penalty, update = terms[_BETA1], terms[_BETA2], terms[_PENALTY], batch[_NUMBER]
    rate, root = _rate(update, terms), math.sqrt(1 - beta2 ** float(update))
    stride, per_row = rate * root / (1 - beta1 ** float(update)), 1 / batch[_ROWS]
    epsilon, shrink = terms[_EPSILON] * root, terms[_DECAY] * rate
    w, m, v = address(table[_W]), address(table[_M]), address(table[_V])
    free, is_weight = address(table[_FREE]), address(table[_IS_WEIGHT])
    parts, length = gradients.shape
    for k in range(length // LANES * part // parts, length // LANES * (part + 1) // parts):
        at, g = k * LANES, zeros(w)
        for other in range(parts):
            gradient = address(gradients) + (other * length + at)
            g += load(gradient)
            store(gradient, zeros(w))
        decaying = load(w + at) * load(is_weight + at)
        # The tiny term keeps an idle weight and its moments from going subnormal, which is slow.
        g = g * per_row + (decaying * penalty + 1e-17)
        mean = load(m + at) * beta1 + g * (1 - beta1)
        square = load(v + at) * beta2 + g * g * (1 - beta2)
        change = mean * stride / (sqrt(square) + epsilon) + decaying * shrink
        store(m + at, mean)
        store(v + at, square)
        store(w + at, load(w + at) - change * load(free + at))


@kernel
def _run_batches(
    board: Indices,
    first: int,
    end: int,
    updates: int,
    size: int,
    batch: Indices,
    parts: int,
    work: int,
    learn: Indices,
    update: Indices,
) -> None:
    """Go on from so many `updates`, over the rows from `first` up to `end` of the order."""
    while first < end:
        updates += 1
        batch[_FIRST], batch[_ROWS], batch[_NUMBER] = first, min(size, end - first), updates
        share(board, learn, variable(0), parts, work)
        share(board, update, variable(0), parts, variable(0))
        first += size


def _count_parts(batch_size: int, row_work: int) -> int:
    """Parts of a batch that threads can take. They fix the order of sums, so cores do not count."""
    worth = int(2 * batch_size * row_work / WORTH_SHARING)
    most = min(_MOST_PARTS, batch_size // _LEAST_ROWS_IN_A_PART, worth)
    return 1 if most < 2 else 2 * max(1, most // 4)


class Adam(Optimizer[AdamSettings, AdamState]):
    Settings, State = AdamSettings, AdamState
    keeps_last = True

    def __init__(
        self, objective: Objective, settings: AdamSettings, rng: np.random.Generator
    ) -> None:
        super().__init__(objective, settings, rng)
        s, rows, table = settings, objective.rows, allocate_rows(5, self.D, np.float32)
        table[_FREE, : self.D] = objective.mask
        table[_IS_WEIGHT, : self.D] = objective.network.is_weight
        self.live = tuple(table[:_FREE, : self.D])
        self.order, self.batch_size = np.arange(rows.count), min(s.batch_size, rows.count)
        self.batches = math.ceil(rows.count / self.batch_size)
        row_work = GRADIENT_EVALUATIONS * forward_work(objective.network)
        batch_work = row_work * (self.batch_size + 32)
        self.batches_at_once = max(1, int(LONGEST_CALL / batch_work))
        self.parts = parts = _count_parts(self.batch_size, row_work)
        self.part_work = batch_work // parts
        decays = s.weight_decay, objective.weight_decay / rows.count
        schedule = s.warmup, get_args(Schedule).index(s.schedule), 1
        self.terms = np.array([s.learning_rate, s.beta1, s.beta2, s.epsilon, *decays, *schedule])
        pool = NOISE_STARTS + rows.m * LANES if s.input_noise else 0
        widths = rows.m + 1, rows.n + 1, *[count_features(objective.network)] * 2
        tiles = [allocate_tiles(parts, TILE_STRIPS * width, np.float32) for width in widths]
        tiles[0][:] = -1  # What is left of it is the input that θ weighs.
        self.batch, self.losses_of_parts = (
            np.zeros(3, np.int64),
            allocate_rows(parts, 1, np.float64),
        )
        shared = self.batch, allocate_rows(parts, self.D, np.float32)
        self.update = _update(*shared, table, self.terms)
        self.learn = _learn(
            *shared,
            self.losses_of_parts,
            self.order,
            table[_W],
            objective.layers,
            objective.loss_code,
            *rows.matrices(np.float32),
            s.input_noise * rng.standard_normal(pool, np.float32),
            *tiles,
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
        if self.settings.shuffle:
            shuffle(self.order, self.rng.bit_generator.random_raw(1))
        self.terms[_UPDATES] = max(pace.horizon, state.iterations + 1) * self.batches
        self.losses_of_parts.fill(0)
        size, tasks = (
            self.batch_size,
            (self.parts, self.part_work, self.learn.closure, self.update.closure),
        )
        for done in range(0, self.batches, self.batches_at_once):
            if done:
                self.objective.poll()
            end = min(len(self.order), (done + self.batches_at_once) * size)
            board, updates = muster(self.parts > 1), state.iterations * self.batches
            _run_batches(board, done * size, end, updates + done, size, self.batch, *tasks)
        state.loss = sum(self.losses_of_parts[:, 0].tolist()) + self.objective.penalty(state.wexp)
        state.iterations += 1
        state.evaluations += GRADIENT_EVALUATIONS
