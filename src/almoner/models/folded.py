"""An even sample of the binary outcomes that were folded into a quadratic."""

from typing import Self

import numpy as np

from almoner.compiled import Floats, Ints, Part, kernel
from almoner.compiled.arrays import sigmoid


class FoldedSample(Part):
    """One row from each run of 2^level, so every stretch of sorted data has its share.

    The quadratic takes a row's chance to be offset + slope·logit. No outcome is kept, since the
    likelihood is linear in those.
    """

    rows: Floats
    offsets: Floats
    slopes: Floats
    logits: Floats  # Where each row was last expanded.
    kept: Ints
    offered: Ints
    levels: Ints

    def __init__(self, blocks: int, size: int, capacity: int) -> None:
        self.rows = np.zeros((blocks, size, capacity))
        self.offsets, self.slopes, self.logits = np.zeros((3, blocks, capacity))
        self.kept, self.offered, self.levels = np.zeros((3, blocks), np.int64)

    def inherit(self, old: Self) -> None:
        """Where there is less room than before, thin the sample."""
        super().inherit(old)
        capacity = self.rows.shape[2]
        for block in np.flatnonzero(old.kept >= capacity).tolist():
            halvings = int(old.kept[block] // (capacity - 1)).bit_length()
            taken = np.arange(0, old.kept[block], 2**halvings)
            self.rows[block, : old.rows.shape[1], : len(taken)] = old.rows[block][:, taken]
            for name in ("offsets", "slopes", "logits"):
                getattr(self, name)[block, : len(taken)] = getattr(old, name)[block, taken]
            self.kept[block], self.levels[block] = len(taken), old.levels[block] + halvings

    @kernel(inline=True)
    def offer(self, block: int, rows: Floats, slot: int, logit: float) -> None:
        """Count a buffer's row that is being folded at `logit`, and perhaps keep it."""
        index, level = self.offered[block], self.levels[block]
        self.offered[block] = index + 1
        if (index ^ _scramble(index >> level)) & ((1 << level) - 1) == 0:
            self._keep(block, rows, slot, logit)

    @kernel
    def _keep(self, block: int, rows: Floats, slot: int, logit: float) -> None:
        own, place, chance = self.rows[block], self.kept[block], sigmoid(logit)
        for i in range(len(rows)):
            own[i, place] = rows[i, slot]
        self.slopes[block, place] = slope = chance * (1.0 - chance)
        self.offsets[block, place], self.logits[block, place] = chance - slope * logit, logit
        self.kept[block] = place + 1
        if place + 1 == own.shape[1]:
            for i in range(len(own)):
                _halve(own[i], self.offered[block])
            _halve(self.offsets[block], self.offered[block])
            _halve(self.slopes[block], self.offered[block])
            _halve(self.logits[block], self.offered[block])
            self.kept[block], self.levels[block] = own.shape[1] // 2, self.levels[block] + 1


@kernel
def _halve(line: Floats, salt: int) -> None:
    for pair in range(len(line) // 2):
        line[pair] = line[2 * pair + (_scramble(pair + salt) & 1)]


@kernel(inline=True)
def _scramble(number: int) -> int:
    """Forty bits that follow no period which the data could have."""
    mixed = number * 0x2545F4914F6CDD1D
    return (((mixed ^ (mixed >> 29)) * 0x5851F42D4C957F2D) >> 24) & (2**40 - 1)
