"""The test of whether a column of flags has had one share up to some row, and another since."""

import math
from typing import NamedTuple

import numpy as np

from almoner.compiled import Flags, Floats, Ints

# Shifts are looked for between this many blocks of rows, of at least so many rows each.
_BLOCKS, _LEAST = 64, 16
# At most this share of looks at steady data find a shift in any column.
_FALSE_ALARMS = 1e-5


class Shifts(NamedTuple):
    """Per column: its likeliest split, and the log-likelihood ratio for it, or 0 if it is weak."""

    flags: Flags
    block: int
    splits: Ints
    evidence: Floats

    def locate(self, columns: Ints) -> int:
        """The first row after the shift that some columns share."""
        strongest = columns[self.evidence[columns].argmax()]
        flags, near = self.flags[:, strongest], int(self.splits[strongest])
        rows = np.arange(max(near - self.block, 1), min(near + self.block, len(flags)))
        ones = np.cumsum(flags, dtype=np.float64)
        fit = _split_likelihood(ones[rows - 1], rows, ones[-1], len(flags))
        return int(rows[fit.argmax()])


def find_shifts(flags: Flags) -> Shifts:
    """A binomial likelihood ratio, which holds for a rare flag as a normal one would not.

    It is divided by how much more than binomially the blocks vary on either side, so that a daily
    cycle, or people who come in crowds, are no shift.
    """
    (count, width), block = flags.shape, max(len(flags) // _BLOCKS, _LEAST)
    blocks, skipped = divmod(count, block)
    if blocks < 4:
        return Shifts(flags, block, np.zeros(width, np.int64), np.zeros(width))
    tallies = flags[skipped:].view(np.uint8).reshape(blocks, block, width).sum(1, np.uint16)
    ones, rows = np.cumsum(tallies, 0, np.float64), block * np.arange(1, blocks)[:, None]
    fits = _split_likelihood(ones[:-1], rows, ones[-1], blocks * block)
    best = fits.max(axis=0)
    dispersion = 2 * (_likelihood(tallies, block).sum(axis=0) - best) / (blocks - 2)
    evidence = (best - _likelihood(ones[-1], blocks * block)) / np.maximum(dispersion, 1.0)
    evidence[evidence < math.log(blocks * max(width, 1) / _FALSE_ALARMS)] = 0.0
    return Shifts(flags, block, skipped + rows[fits.argmax(axis=0), 0], evidence)


def _split_likelihood(ones: Floats, rows: Ints, all_ones: Floats, all_rows: int) -> Floats:
    return _likelihood(ones, rows) + _likelihood(all_ones - ones, all_rows - rows)


def _likelihood(ones: Floats, rows: Ints | int) -> Floats:
    """Its log, at the share that fits best."""
    share = np.clip(ones / rows, 1e-12, 1 - 1e-12)
    fit: Floats = ones * np.log(share) + (rows - ones) * np.log1p(-share)
    return fit
