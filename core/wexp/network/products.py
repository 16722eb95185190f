"""The matrix products behind every pass over the rows.

They work on strips. A strip holds one vector's worth of rows, feature by feature, so the lanes run
along rows and fill whatever a layer's width. `stride` is the distance between strips, in elements.
"""

from wexp.arrays import Floats
from wexp.network.jit import routine
from wexp.network.simd import (
    Pointer,
    add_first,
    address,
    lanes,
    load,
    load_half,
    store,
    total,
    totals,
    zeros,
    zeros_half,
)

# `correlate` reads this many features past the end of its operands, and discards them.
OVERREAD = 3


@routine
def combine(
    out: Pointer,
    count: int,
    weights: Pointer,
    row: int,
    step: int,
    features: Pointer,
    depth: int,
    stride: int,
    strips: int,
) -> None:
    """out[j] = Σᵢ weights[j·row + i·step] · features[i], for j < count and i < depth.

    Each strip of `out` has room for one more feature, which is set to −1.
    """
    width = lanes(out)
    for _ in range(strips):
        j = 0
        while count - j > 1:
            # A last block of two or three repeats its last neuron.
            third, fourth = min(2, count - j - 1), min(3, count - j - 1)
            a = b = c = d = zeros(out)
            w = weights + j * row
            for i in range(depth):
                x = load(features + i * width)
                a += x * w[0]
                b += x * w[row]
                c += x * w[third * row]
                d += x * w[fourth * row]
                w += step
            store(out + j * width, a)
            store(out + (j + 1) * width, b)
            store(out + (j + third) * width, c)
            store(out + (j + fourth) * width, d)
            j += 4
        if j < count:  # Two sums, so that each need not wait for its last term.
            w, i = weights + j * row, depth % 2
            a, b = load(features) * w[0] if i else zeros(out), zeros(out)
            while i < depth:
                a += load(features + i * width) * w[i * step]
                b += load(features + (i + 1) * width) * w[(i + 1) * step]
                i += 2
            store(out + j * width, a + b)
        store(out + count * width, zeros(out) - 1.0)
        out, features = out + (count + 1) * width, features + stride


@routine
def correlate(
    out: Pointer,
    left: Pointer,
    left_count: int,
    left_stride: int,
    right: Pointer,
    right_count: int,
    right_stride: int,
    strips: int,
    lower: bool,
) -> None:
    """out[j, i] += Σ over rows of left[j]·right[i]. With `lower`, only i ≤ j is complete."""
    width = lanes(out)
    half = width // 2
    # A panel of `right` stays in the first-level cache while `left` streams past it.
    panel = max(4, 256 // strips // 4 * 4)
    first = 0
    while first < right_count:
        j = first if lower else 0
        while j < left_count:
            end = min(first + panel, j + 3 if lower else right_count, right_count)
            i = first
            while i < end:
                a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = zeros_half(out)
                for part in range(2 * strips):
                    at = (part & 1) * half
                    p = left + ((part >> 1) * left_stride + j * width + at)
                    q = right + ((part >> 1) * right_stride + i * width + at)
                    a, b, c = load_half(p), load_half(p + width), load_half(p + 2 * width)
                    x = load_half(q)
                    a0, b0, c0 = a0 + a * x, b0 + b * x, c0 + c * x
                    x = load_half(q + width)
                    a1, b1, c1 = a1 + a * x, b1 + b * x, c1 + c * x
                    x = load_half(q + 2 * width)
                    a2, b2, c2 = a2 + a * x, b2 + b * x, c2 + c * x
                    x = load_half(q + 3 * width)
                    a3, b3, c3 = a3 + a * x, b3 + b * x, c3 + c * x
                cell, room = out + (j * right_count + i), right_count - i
                add_first(cell, totals(a0, a1, a2, a3), room)
                if j + 1 < left_count:
                    add_first(cell + right_count, totals(b0, b1, b2, b3), room)
                if j + 2 < left_count:
                    add_first(cell + 2 * right_count, totals(c0, c1, c2, c3), room)
                i += 4
            j += 3
        first += panel


@routine
def dot(a: Floats, b: Floats) -> float:
    left, right = address(a), address(b)
    sums, done = zeros(left), 0
    while done + lanes(left) <= len(a):
        sums += load(left + done) * load(right + done)
        done += lanes(left)
    result: float = total(sums)
    for i in range(done, len(a)):
        result += left[i] * right[i]
    return result
