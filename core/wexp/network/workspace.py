"""Scratch memory for kernels."""

import threading
from typing import Any

import numpy as np

from wexp.arrays import Reals
from wexp.network.products import OVERREAD
from wexp.network.simd import VECTOR_BYTES

Precision = type[np.floating[Any]]


def allocate(vectors: int, dtype: Precision) -> Reals:
    """Zeroed room for so many vectors, aligned to cache lines."""
    size = (vectors + OVERREAD) * VECTOR_BYTES
    raw = np.zeros(size + VECTOR_BYTES, np.uint8)
    start = -raw.ctypes.data % VECTOR_BYTES
    return raw[start : start + size].view(dtype)


class Workspace(threading.local):
    """Buffers of so many vectors each. Every thread gets its own, at its first use."""

    def __init__(self, dtype: Precision, *vectors: int) -> None:
        self.buffers: tuple[Reals, ...] = tuple(allocate(count, dtype) for count in vectors)
