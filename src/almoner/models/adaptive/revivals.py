"""The odds that an arm has lately become better than the fit says."""

import math

import numpy as np

from almoner.compiled import Floats, Ints, Part, kernel
from almoner.compiled.arrays import fill

# How far it may have risen, in log-odds or in halves of the noise's deviation.
JUMPS = np.array([0.5, 1.0, 2.0, 4.0])
_RATIOS = np.exp(JUMPS)
# Before any change has been seen, one is expected in this many rounds.
_CALM = 50_000.0
_MOST_ODDS = 100.0


class Revivals(Part):
    """Shiryaev's 1963 recursion: each round adds the hazard; each outcome is a likelihood ratio.

    So doubt about an idle arm grows until it is tried, and a few good results make it grow fast.
    The hazard is learned: changes in effects, and one more, over rounds passed, and some more.
    An arm is tried at the root of its hazard, so that is shared out by the square of their number.
    """

    odds: Floats  # Per arm and jump.
    clocks: Ints  # Per arm: when those were its odds.
    changes: int
    idle_changes: int  # Those that turned out to have left the effects as they were.

    def __init__(self, n_arms: int) -> None:
        self.odds, self.clocks = np.zeros((n_arms, len(JUMPS))), np.zeros(n_arms, np.int64)

    @kernel(inline=True)
    def added(self, arm: int, clock: int) -> float:
        """What each jump's odds have grown by since the arm's last outcome."""
        hazard = (1.0 + self.changes - self.idle_changes) / (_CALM + clock) / len(self.odds) ** 2
        return float(hazard * (clock - self.clocks[arm]))

    @kernel(inline=True)
    def restart(self, arm: int, clock: int) -> None:
        fill(self.odds[arm], 0.0)
        self.clocks[arm] = clock

    @kernel
    def note(
        self, arm: int, clock: int, outcome: float, mean: float, noise: float, weight: float
    ) -> float:
        """`noise` is a deviation, or 0 for a binary outcome. Returns the arm's odds in all."""
        odds, added, total = self.odds[arm], self.added(arm, clock), 0.0
        self.clocks[arm] = clock
        if noise > 0.0:
            # Each jump is twice the last, so one exponential serves them all.
            power = math.exp(0.5 * JUMPS[0] * min(max((outcome - mean) / noise, -3.0), 3.0))
        for jump in range(len(JUMPS)):
            if noise > 0.0:
                ratio, power = power * _NORMAL_RATIOS[jump], power * power
            else:
                ratio = (1.0 + outcome * (_RATIOS[jump] - 1.0)) / (1.0 + mean * (_RATIOS[jump] - 1))
            odds[jump] = min((odds[jump] + added) * (1.0 + weight * (ratio - 1.0)), _MOST_ODDS)
            total += odds[jump]
        return float(total)


_NORMAL_RATIOS = np.exp(-(JUMPS**2) / 8)
