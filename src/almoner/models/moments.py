"""What stays true of folded binary outcomes, wherever the fit goes."""

import numpy as np

from almoner.compiled import Floats, Part, kernel
from almoner.compiled.arrays import add_scaled, dot, sum_of


class Moments(Part):
    """Unweighted sums over each block's folded rows."""

    counts: Floats
    sums: Floats  # Σ x.
    products: Floats  # The lower triangle of Σ xxᵀ.
    successes: Floats  # Σ outcome, with every revision.
    success_sums: Floats  # Σ outcome·x, likewise.

    def __init__(self, blocks: int, size: int) -> None:
        self.counts, self.successes = np.zeros((2, blocks))
        self.sums, self.success_sums = np.zeros((2, blocks, size))
        self.products = np.zeros((blocks, size, size))

    @kernel
    def add(self, block: int, rows: Floats, outcomes: Floats, first: int, stop: int) -> None:
        """Count the rows from `first` to `stop`, of a buffer with a feature to a line."""
        count, outcomes = stop - first, outcomes[first:stop]
        self.counts[block] += count
        self.successes[block] += sum_of(outcomes)
        for i in range(len(rows)):
            line = rows[i, first:stop]
            self.sums[block, i] += sum_of(line)
            self.success_sums[block, i] += dot(line, outcomes, count)
            for j in range(i + 1):
                self.products[block, i, j] += dot(line, rows[j, first:stop], count)

    @kernel
    def revise(self, block: int, x: Floats, change: float) -> None:
        add_scaled(self.success_sums[block], change, x, len(x))
        self.successes[block] += change
