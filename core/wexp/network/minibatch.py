"""What a mini-batch needs in its tile besides its rows, in float32."""

from wexp.arrays import Reals
from wexp.network.jit import inlined, routine
from wexp.network.simd import Pointer, address, load, prefetch, store

LANES = 16
# Fresh Gaussians would cost more than the pass itself, so each strip reads a stretch of a pool.
NOISE_STARTS = 4096


@inlined
def fetch_row(matrix: Reals, row: int) -> None:
    """Have a row of the next batch come from memory while this one is worked on."""
    length = matrix.shape[1]
    first = address(matrix) + row * length
    for i in range(0, length - 1, LANES):
        prefetch(first + i)
    prefetch(first + (length - 1))


@routine
def mark_rows(targets: Pointer, n: int, count: int) -> None:
    """Weigh the first `count` rows of a tile by 1, and the rest of their last strip by 0."""
    for strip in range((count + LANES - 1) // LANES):
        weights = targets + (strip * (n + 1) + n) * LANES
        for lane in range(LANES):
            weights[lane] = strip * LANES + lane < count


@routine
def add_noise(tile: Pointer, m: int, strips: int, pool: Pointer, key: int) -> None:
    """`key` picks the stretches, by Knuth's multiplicative hash."""
    for strip in range(strips):
        noise = pool + ((key + strip) * 2654435761 >> 20) % NOISE_STARTS
        features = tile + strip * (m + 1) * LANES
        for i in range(m):
            store(features + i * LANES, load(features + i * LANES) + load(noise + i * LANES))
