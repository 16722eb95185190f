"""The objective's entry points. Each covers a block of strips, in float32 or float64.

`x` and `targets` have the shape (strips, features + 1, lanes). Each kernel adds to its output.
"""

from wexp.arrays import Floats, Indices, Reals
from wexp.network.jit import kernel
from wexp.network.losses import backpropagate, score, through_outputs
from wexp.network.passes import (
    FIRST_WEIGHT,
    INPUTS,
    KIND,
    NEURONS,
    TILE_STRIPS,
    activate,
    backward,
    forward,
    tile_of,
)
from wexp.network.products import correlate
from wexp.network.simd import address, lanes, load, store, variable, zeros

# Longer tiles spread the cost of summing across lanes, which JᵀJ pays for each of its entries.
JACOBIAN_STRIPS = 16


@kernel
def add_population_loss(
    losses: Floats,
    population: Reals,
    layers: Indices,
    loss: int,
    x: Reals,
    targets: Reals,
    values: Reals,
) -> None:
    """The loss of every Wexp in `population`. A tile of rows stays in cache for all of them."""
    n, kind = layers[-1, NEURONS], layers[-1, KIND]
    first = 0
    while first < len(x):
        strips = min(TILE_STRIPS, len(x) - first)
        rows, wanted = address(x[first]), address(targets[first])
        for member in range(len(population)):
            outputs = forward(address(population[member]), layers, rows, strips, address(values))
            losses[member] += score(outputs, wanted, n, strips, kind, loss)
        first += strips


@kernel
def add_loss_and_gradient(
    out: Reals,
    wexp: Reals,
    layers: Indices,
    loss: int,
    x: Reals,
    targets: Reals,
    values: Reals,
    deltas: Reals,
) -> None:
    """The gradient in `out[:-1]` and the loss in `out[-1]`."""
    first = 0
    while first < len(x):
        strips = min(TILE_STRIPS, len(x) - first)
        rows, wanted = address(x[first]), address(targets[first])
        workspaces = address(values), address(deltas)
        out[-1] += backpropagate(
            address(wexp), layers, loss, rows, wanted, strips, *workspaces, address(out)
        )
        first += strips


@kernel
def add_normal_equations(
    out: Reals,
    wexp: Reals,
    layers: Indices,
    x: Reals,
    targets: Reals,
    value_space: Reals,
    delta_space: Reals,
    jacobian_space: Reals,
) -> None:
    """The lower triangle of [J e]ᵀ[J e], with e = output − target. J exists one tile at a time."""
    values, deltas, jacobian = address(value_space), address(delta_space), address(jacobian_space)
    last, size, width = len(layers) - 1, len(out), lanes(values)
    n, kind, stride = layers[last, NEURONS], layers[last, KIND], size * width
    first = 0
    while first < len(x):
        strips = min(JACOBIAN_STRIPS, len(x) - first)
        outputs = forward(address(wexp), layers, address(x[first]), strips, values)
        activate(outputs, n, strips, kind)
        for output in range(n):
            for strip in range(strips):
                y, t = outputs + strip * (n + 1) * width, address(targets[first + strip])
                seed = tile_of(deltas, layers, last, strips) + strip * (n + 1) * width
                is_row = load(t + n * width)
                for j in range(n):
                    store(seed + j * width, is_row if j == output else zeros(y))
                through_outputs(seed, y, n, kind)
                error = load(y + output * width) - load(t + output * width)
                store(jacobian + (strip * stride + (size - 1) * width), error * is_row)
            backward(address(wexp), layers, strips, values, deltas)
            below = address(x[first])
            for layer in range(last + 1):
                depth, neurons = layers[layer, INPUTS] + 1, layers[layer, NEURONS]
                for strip in range(strips):
                    delta = tile_of(deltas, layers, layer, strips) + strip * (neurons + 1) * width
                    entry = jacobian + (strip * stride + layers[layer, FIRST_WEIGHT] * width)
                    for j in range(neurons):
                        d = load(delta + j * width)
                        for i in range(depth):
                            store(entry, d * load(below + (strip * depth + i) * width))
                            entry += width
                below = tile_of(values, layers, layer, strips)
            lower = variable(True)
            correlate(address(out), jacobian, size, stride, jacobian, size, stride, strips, lower)
        first += strips
