"""Arithmetic on small dense arrays, without the allocations of NumPy's own."""

import math
from typing import Any

from numpy.typing import NDArray

from almoner.compiled.kernel import kernel
from almoner.compiled.part import Floats
from almoner.compiled.simd import WIDTH, add_product, add_up, load, repeat, store


@kernel(inline=True)
def fill(target: NDArray[Any], value: float) -> None:
    for i in range(target.size):
        target.flat[i] = value


@kernel(inline=True)
def copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    """Copy as much of `source` as fits to the start of `target`, in C order."""
    for i in range(min(source.size, target.size)):
        target.flat[i] = source.flat[i]


@kernel(inline=True)
def dot(left: Floats, right: Floats, length: int) -> float:
    total, whole = 0.0, length & -WIDTH
    if whole > 0:
        even = odd = repeat(0.0)  # Two sums, so that neither waits for the other.
        for pair in range(length >> 4):
            i = 2 * WIDTH * pair
            even = add_product(even, load(left, i), load(right, i))
            odd = add_product(odd, load(left, i + WIDTH), load(right, i + WIDTH))
        if length & WIDTH:
            even = add_product(even, load(left, whole - WIDTH), load(right, whole - WIDTH))
        total = add_up(add_product(even, odd, repeat(1.0)))
    for i in range(length & (WIDTH - 1)):
        total += left[whole + i] * right[whole + i]
    return total


@kernel(inline=True)
def add_scaled(target: Floats, scale: float, source: Floats, length: int) -> None:
    whole = length & -WIDTH
    for chunk in range(length >> 3):
        i = WIDTH * chunk
        store(target, i, add_product(load(target, i), repeat(scale), load(source, i)))
    for i in range(length & (WIDTH - 1)):
        target[whole + i] += scale * source[whole + i]


@kernel(reorder=True)
def sum_of(values: Floats) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@kernel(reorder=True)
def within(values: Floats, low: float, high: float) -> bool:
    """Whether every value is in [low, high]; NaN is not."""
    inside = 0
    for i in range(values.size):
        inside += int((values.flat[i] >= low) & (values.flat[i] <= high))
    return inside == values.size


@kernel(inline=True)
def sigmoid(logit: float) -> float:
    return 1.0 / (1.0 + math.exp(-logit))


@kernel
def factor(matrix: Floats) -> None:
    """Replace the lower triangle of a positive definite matrix with its Cholesky factor."""
    for i in range(len(matrix)):
        row = matrix[i]
        for j in range(i):
            row[j] = (row[j] - dot(row, matrix[j], j)) / matrix[j, j]
        # Collinear features can leave a pivot that is nothing but rounding error.
        row[i] = math.sqrt(max(row[i] - dot(row, row, i), 1e-14 * row[i]))


@kernel
def invert_lower(lower: Floats, inverse: Floats) -> None:
    """Invert a lower triangle; the result is zero above its diagonal."""
    for i in range(len(lower)):
        row = inverse[i]
        fill(row, 0.0)
        for j in range(i):
            add_scaled(row, -lower[i, j] / lower[i, i], inverse[j], j + 1)
        row[i] = 1.0 / lower[i, i]
