"""What optimizers minimise: a network's loss on some rows, plus ½λΣw²."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from wexp.arrays import Floats, Reals
from wexp.network import kernels
from wexp.network.layout import Loss, Network
from wexp.network.losses import LOSS_CODES
from wexp.network.passes import TILE_STRIPS, count_features, layer_table
from wexp.network.rows import Rows
from wexp.network.threads import cut, spread
from wexp.network.workspace import Precision, Workspace, allocate

# The cost of a gradient, in evaluations: one pass forward and two products back.
GRADIENT_EVALUATIONS = 3


def forward_work(network: Network) -> int:
    """The cost of one row's forward pass, in float32 multiply-adds."""
    return network.D + 8 * count_features(network)


class Objective:
    """A loss that is not finite is reported as +∞, so that it never wins a comparison.

    `mask` is 1 for each free entry of Wexp and 0 for each that is pinned at 0. Derivatives by
    pinned entries are 0. `poll` runs between blocks of work,
    and may raise to interrupt a long evaluation.
    """

    def __init__(
        self,
        network: Network,
        rows: Rows,
        loss: Loss = "sse",
        weight_decay: float = 0.0,
        mask: Floats | None = None,
    ) -> None:
        self.network, self.rows, self.weight_decay = network, rows, weight_decay
        self.layers, self.loss_code = layer_table(network), LOSS_CODES[loss]
        self.is_masked = mask is not None
        self.mask = np.ones(network.D) if mask is None else mask
        self.decay = weight_decay * network.is_weight
        self.is_plain_sse = loss == "sse" and not weight_decay
        self.work = rows.count * forward_work(network)
        # By arithmetic: a pass forward, one back for each output, and JᵀJ's triangle.
        self.jacobian_evaluations = 1 + rows.n * (2 + network.D // 2)
        self.poll: Callable[[], object] = lambda: None
        self._layouts: dict[tuple[object, ...], tuple[list[slice], Workspace]] = {}

    @cached_property
    def swarm_arguments(self) -> tuple[Any, ...]:
        """The last arguments of `add_population_loss` in float32, for a kernel that calls it."""
        values = allocate(TILE_STRIPS * count_features(self.network), np.float32)
        return self.layers, self.loss_code, *self.rows.strips(np.float32), values

    def penalty(self, wexp: Reals) -> float:
        """½λΣw²."""
        return float(self._penalties(wexp)) if self.weight_decay else 0.0

    def losses(self, population: Reals) -> Floats:
        """The loss of each row of `population`, computed in its precision and summed in float64."""
        losses = self._data_losses(population, self.loss_code)
        if self.weight_decay:
            losses += self._penalties(population)
        return np.fmin(losses, math.inf, out=losses)

    def loss(self, wexp: Floats) -> float:
        return float(self.losses(wexp[np.newaxis])[0])

    def squared_error(self, wexp: Floats) -> float:
        """Σδ², whatever the loss."""
        return 2 * float(self._data_losses(wexp[np.newaxis], LOSS_CODES["sse"])[0])

    def loss_and_gradient(self, wexp: Floats) -> tuple[float, Floats]:
        D = self.network.D
        x, y = self.rows.strips(np.float64)
        work = GRADIENT_EVALUATIONS * self.work
        blocks, workspace = self._layout(np.float64, work, D, TILE_STRIPS, 2)

        def task(block: slice) -> Floats:
            out = np.zeros(D + 1)
            kernels.add_loss_and_gradient(
                out, wexp, self.layers, self.loss_code, x[block], y[block], *workspace.buffers
            )
            return out

        sums = self._sum(task, blocks)
        loss, gradient = float(sums[-1]), sums[:-1]
        if self.weight_decay:
            loss += self.penalty(wexp)
            gradient += self.decay * wexp
        if self.is_masked:
            gradient *= self.mask
        return (loss if math.isfinite(loss) else math.inf), gradient

    def normal_equations(self, wexp: Floats, dtype: Precision) -> tuple[Floats, Floats]:
        """JᵀJ (its lower triangle) and Jᵀe of the squared error alone, formed in `dtype`."""
        size = self.network.D + 1
        x, y = self.rows.strips(dtype)
        work = self.rows.count * self.rows.n * size * size // 2
        strips, weights = kernels.JACOBIAN_STRIPS, wexp.astype(dtype)
        blocks, workspace = self._layout(dtype, work, size * size, strips, 2, size)

        def task(block: slice) -> Floats:
            out = np.zeros((size, size), dtype)
            kernels.add_normal_equations(
                out, weights, self.layers, x[block], y[block], *workspace.buffers
            )
            return out.astype(np.float64, copy=False)

        sums = self._sum(task, blocks)
        curvature, gradient = sums[:-1, :-1], sums[-1, :-1]
        if self.is_masked:
            sums[:, :-1] *= self.mask
            curvature *= self.mask[:, np.newaxis]
        return curvature, gradient

    def _penalties(self, population: Reals) -> Floats:
        return np.asarray((self.decay * population * population).sum(axis=-1) / 2)

    def _data_losses(self, population: Reals, loss_code: int) -> Floats:
        dtype, count = population.dtype.type, len(population)
        x, y = self.rows.strips(dtype)
        blocks, workspace = self._layout(dtype, count * self.work, 0, TILE_STRIPS, 1)

        def task(block: slice) -> Floats:
            out = np.zeros(count)
            kernels.add_population_loss(
                out, population, self.layers, loss_code, x[block], y[block], *workspace.buffers
            )
            return out

        return self._sum(task, blocks)

    def _layout(
        self, dtype: Precision, work: int, result_size: int, strips: int, tiles: int, *extra: int
    ) -> tuple[list[slice], Workspace]:
        """Blocks of strips for a kernel, and its `tiles` network-sized and `extra` buffers."""
        key = (dtype, work, tiles, extra)
        if key not in self._layouts:
            x = self.rows.strips(dtype)[0]
            blocks = cut(len(x), work * x.itemsize / 4, overhead=40 * result_size)
            features = [count_features(self.network)] * tiles + list(extra)
            self._layouts[key] = blocks, Workspace(dtype, *(strips * f for f in features))
        return self._layouts[key]

    def _sum(self, task: Callable[[slice], Floats], blocks: list[slice]) -> Floats:
        if len(blocks) == 1:
            return task(blocks[0])
        parts = spread(task, blocks)
        sums = next(parts)
        for part in parts:
            sums += part
            self.poll()
        return sums
