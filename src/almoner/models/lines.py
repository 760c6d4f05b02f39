"""Sums over the first rows of a buffer that has a feature to a line, so that they vectorise."""

from almoner.compiled import Floats, kernel
from almoner.compiled.arrays import add_scaled, dot, fill


def padded(capacity: int) -> int:
    """Lines a power of two apart would all compete for the same few cache sets."""
    return max(16, capacity) // 16 * 16 + 8


@kernel
def project(rows: Floats, count: int, coefficients: Floats, values: Floats) -> None:
    """Write each row's xᵀθ."""
    fill(values[:count], 0.0)
    for i in range(len(coefficients)):
        add_scaled(values, coefficients[i], rows[i], count)


@kernel(reorder=True)
def add_products(rows: Floats, count: int, weights: Floats, spare: Floats, lower: Floats) -> None:
    """Add Σ weight·xxᵀ to a lower triangle."""
    for i in range(len(rows)):
        line = rows[i]
        for slot in range(count):
            spare[slot] = weights[slot] * line[slot]
        for j in range(i + 1):
            lower[i, j] += dot(spare, rows[j], count)
