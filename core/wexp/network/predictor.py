"""A trained network on raw numbers: fill, scale, run and unscale in one compiled pass."""

import math
import threading
from functools import cache, reduce
from operator import or_
from typing import Any

import numpy as np
from numba import types

from wexp.arrays import Floats, Indices, Reals
from wexp.network.jit import kernel
from wexp.network.layout import Network
from wexp.network.passes import KIND, TILE_STRIPS, activate, count_features, forward, layer_table
from wexp.network.simd import (
    VECTOR_BYTES,
    address,
    lanes,
    load,
    store,
    total,
    where_equal,
    where_less,
    zeros,
)
from wexp.network.threads import cut, spread
from wexp.network.transposing import gather, scatter
from wexp.network.workspace import Workspace

_OFFSET, _SCALE, _FILL, _LOW, _HIGH = range(5)
# Fewer rows than this are never worth working out how to share between threads.
_FEW_ROWS = 128
_WORTH_A_THREAD = 2e7
_IN_ORDER = np.arange(TILE_STRIPS * VECTOR_BYTES // 8)

# The bits of a prediction's flags.
OUT_OF_RANGE, NOT_FINITE = 1, 2


@kernel
def _predict(
    out: Floats, x: Floats, wexp: Floats, layers: Indices, terms: Floats, workspace: Reals
) -> int:
    """`terms` has one column for each input, then one for each output."""
    (count, m), n = x.shape, out.shape[1]
    tile = address(workspace)
    width = lanes(tile)
    values = tile + TILE_STRIPS * (m + 1) * width
    outside = probe = zeros(tile)  # x·0 is NaN unless x is finite.
    first = 0
    while first < count:
        rows = min(TILE_STRIPS * width, count - first)
        strips = (rows + width - 1) // width
        gather(tile, m, address(x) + first * m, m, address(_IN_ORDER), rows)
        for i in range(m):
            for strip in range(strips):
                feature = tile + (strip * (m + 1) + i) * width
                raw = load(feature)
                outside = where_less(raw, terms[_LOW, i], 1.0, outside)
                outside = where_less(terms[_HIGH, i], raw, 1.0, outside)
                raw = where_equal(raw, raw, raw, terms[_FILL, i])
                probe += raw * 0.0
                store(feature, (raw - terms[_OFFSET, i]) / terms[_SCALE, i])
        outputs = forward(address(wexp), layers, tile, strips, values)
        activate(outputs, n, strips, layers[-1, KIND])
        for strip in range(strips):
            for j in range(n):
                y = outputs + (strip * (n + 1) + j) * width
                result = load(y) * terms[_SCALE, m + j] + terms[_OFFSET, m + j]
                probe += result * 0.0
                store(y, result)
        scatter(outputs, n, address(out) + first * n, n, address(_IN_ORDER), rows)
        first += rows
    return (OUT_OF_RANGE if total(outside) > 0 else 0) | (0 if total(probe) == 0 else NOT_FINITE)


_compiling = threading.Lock()


@cache
def _compiled() -> Any:
    """One version serves read-only inputs too, so that no request waits for a second."""
    dispatcher: Any = _predict
    matrix, vector = types.float64[:, ::1], types.float64[::1]
    inputs = matrix.copy(readonly=True)
    dispatcher.compile((matrix, inputs, vector, types.int64[:, ::1], matrix, vector))
    dispatcher.disable_compile()
    return dispatcher


class Predictor:
    """Scaled values are (raw − offset) / scale. A NaN input takes its `fill`."""

    def __init__(
        self,
        network: Network,
        wexp: Floats,
        *,
        fill: Floats,
        low: Floats,
        high: Floats,
        input_offset: Floats,
        input_scale: Floats,
        output_offset: Floats,
        output_scale: Floats,
    ) -> None:
        with _compiling:
            self._kernel = _compiled()
        self._m, self._n = network.S[0], network.S[-1]
        self._wexp = np.array(wexp, dtype=np.float64).reshape(network.D)
        self._layers = layer_table(network)
        self._terms = np.zeros((5, self._m + self._n))
        self._terms[:, : self._m] = input_offset, input_scale, fill, low, high
        self._terms[:2, self._m :] = output_offset, output_scale
        features = self._m + 1 + count_features(network)
        self._workspace = Workspace(np.float64, TILE_STRIPS * features)
        self._work_per_row = 2 * network.D + 40 * features

    def __call__(self, x: Floats) -> tuple[Floats, int]:
        """The outputs, and flags for an input out of range and for anything that is not finite."""
        count, width = x.shape
        if width != self._m:
            raise ValueError(f"Expected {self._m} inputs, not {width}.")
        out = np.empty((count, self._n))
        if count < _FEW_ROWS:
            return out, self._run(out, x)
        blocks = cut(count, math.sqrt(count * self._work_per_row / _WORTH_A_THREAD) // 1 * 2)
        return out, reduce(or_, spread(lambda rows: self._run(out[rows], x[rows]), blocks))

    def _run(self, out: Floats, x: Floats) -> int:
        workspace = self._workspace.buffers[0]
        flags: int = self._kernel(out, x, self._wexp, self._layers, self._terms, workspace)
        return flags
