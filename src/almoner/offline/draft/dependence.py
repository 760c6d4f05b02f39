"""Tests of whether a column goes with the arm or with the reward."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from almoner.offline.estimate.estimators import Floats, Ints

# Chance alone gives a clean column so small a p-value about once in 100 files of 100 columns.
SUSPICIOUS = 1e-4
_ALL_BUT_THE_SAME = 0.98


def differs_by_arm(bins: Ints, arms: Ints) -> bool:
    return excess_by_arm(bins, arms, np.zeros_like(arms)) > 0


def excess_by_arm(bins: Ints, arms: Ints, strata: Ints) -> float:
    """Pearson's statistic within strata, less twice its mean; 0 if chance could have given it.

    What was recorded before a fair draw is independent of the arm drawn.
    """
    statistic = freedom = 0.0
    order = np.argsort(strata, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        counts = cross_table(bins[rows], arms[rows])
        counts = counts[counts.sum(axis=1) >= 5 * counts.shape[1]]
        counts = counts[:, counts.sum(axis=0) >= 5 * max(len(counts), 1)]
        counts = counts[counts.any(axis=1)]
        if min(counts.shape) > 1:
            expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
            statistic += ((counts - expected) ** 2 / expected).sum()
            freedom += (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return (
        max(statistic - 2 * freedom, 1.0)
        if freedom and chdtrc(freedom, statistic) < SUSPICIOUS
        else 0.0
    )


class Leaks:
    """Finds the columns that give a reward away."""

    def __init__(self, rewards: Floats, usable: NDArray[np.bool_]) -> None:
        self._rewards, rows = rewards, np.flatnonzero(usable)
        # Ties are shuffled, or the order of the file would pass for that of the reward.
        rows = np.random.default_rng(0).permutation(rows)
        self._order = rows[np.argsort(rewards[rows], kind="stable")]
        values, counts = np.unique(rewards[rows], return_counts=True)
        # Such as those who bought, where many spent nothing.
        self._unusual = (rewards[self._order] != values[counts.argmax()]).astype(np.int64)

    def gives_away(self, bins: Ints, numbers: Floats) -> bool:
        bins, numbers = bins[self._order], numbers[self._order]
        follows = _follows(bins) or _follows(np.sign(bins))  # Its being blank may tell, too.
        return follows or self._foretells(bins) or self._copies(numbers)

    def _foretells(self, bins: Ints) -> bool:
        """Whether some value all but always comes with one outcome, far beyond chance."""
        counts = cross_table(bins, self._unusual)
        usual, rows = counts.sum(axis=0) / counts.sum(), counts.sum(axis=1, keepdims=True)
        # Exceptions are a hundred times rarer than usual, where twenty or more were to be expected.
        expected = rows * (1 - usual)
        telling = (rows - counts <= expected / 100) & (expected >= 20)
        return bool(usual[0] >= 0.5 and telling.any())

    def _copies(self, numbers: Floats) -> bool:
        known = ~np.isnan(numbers)
        pair = np.array([numbers[known], self._rewards[self._order][known]])
        if known.sum() < 10 or not np.ptp(pair, axis=1).all():
            return False
        pair /= np.abs(pair).max(axis=1, keepdims=True)
        # One huge row would make any two columns agree.
        trimmed = np.delete(pair, np.abs(pair[1] - np.median(pair[1])).argmax(), axis=1)
        pair = trimmed if np.ptp(trimmed, axis=1).all() else pair
        return bool(abs(np.corrcoef(pair)[0, 1]) > _ALL_BUT_THE_SAME)


def cross_table(bins: Ints, classes: Ints) -> Floats:
    """Counts by bin and class. A negative class is left out."""
    known, width = classes >= 0, classes.max(initial=0) + 1
    cells = np.bincount(bins[known] * width + classes[known], minlength=(bins.max() + 1) * width)
    return cells.reshape(-1, width).astype(np.float64)


def _follows(bins: Ints) -> bool:
    """Whether bins, in the order of the reward, come in a few runs, as any function of it does."""
    counts = np.bincount(bins)
    by_chance = len(bins) - (counts**2).sum() / len(bins)
    allowed = 2 * (np.count_nonzero(counts) - 1) + by_chance / 100
    return bool(by_chance >= 10 + 2 * allowed and np.count_nonzero(np.diff(bins)) <= allowed)
