"""Intervals for a replay that allow for the luck of the log, and not only of its shuffles."""

import numpy as np

from almoner.offline.estimate.estimators import Estimate, Floats, Ints
from almoner.offline.estimate.intervals import largest
from almoner.offline.logs.reader import Log

POLICIES = ("campaign", "lottery", "random", "fallback")
# These learn from the log.
_CHOOSING = ("campaign", "lottery")


class RunErrors:
    """A run's mean reward errs by a sum over units, and runs share errors by sharing units.

    With eᵣᵤ the sum of (y − run r's mean)/T over the rows of unit u that run r matched, the
    covariance of two runs is estimated by Σᵤ eᵣᵤ·eₛᵤ. More runs do not shrink that part; they do
    shrink the variance between runs. For a lift, the rows that both policies matched cancel.
    """

    def __init__(self, log: Log, horizon: int) -> None:
        self._log, self._horizon = log, horizon
        self._means: list[Floats] = []
        self._sums = np.zeros((len(POLICIES), log.units.max() + 1))
        self._within = np.zeros((len(POLICIES), len(POLICIES)))
        self._surprise = largest(log.rewards - log.rewards.mean(), log.units)

    def add(self, matched: dict[str, Ints]) -> None:
        means, errors = np.zeros(len(POLICIES)), np.zeros(self._sums.shape)
        for index, name in enumerate(POLICIES):
            rewards, units = self._log.rewards[matched[name]], self._log.units[matched[name]]
            means[index] = rewards.mean()
            np.add.at(errors[index], units, (rewards - means[index]) / len(rewards))
        self._means.append(means)
        self._sums += errors
        self._within += errors @ errors.T

    def estimate(self, policy: str, less: str | None = None) -> Estimate:
        """A policy's mean reward, or its lift over another."""
        contrast = _contrast(policy, less)
        values, runs = np.array(self._means) @ contrast, len(self._means)
        variance = float(contrast @ self._within @ contrast) / runs
        if runs > 1:
            common = self._common(contrast)
            variance = common + max(variance - common, values.var(ddof=1)) / runs
        if runs > 1 and policy in _CHOOSING:
            # A lucky row also teaches other runs to pick rows like it. Pairs of rows that so help
            # each other can at most double the variance of what is gained by choosing.
            variance += self._common(_contrast(policy, less if less in _CHOOSING else "random"))
        # One more unit with the worst surprise keeps runs with no successes from looking certain.
        rows = min(runs * self._horizon, len(self._log) * self._log.probabilities.min())
        variance += (self._surprise / rows) ** 2
        return Estimate.around(values.mean(), variance, contrast @ self._sums / runs)

    def _common(self, contrast: Floats) -> float:
        total, runs = contrast @ self._sums, len(self._means)
        across = total @ total - contrast @ self._within @ contrast
        return max(float(across), 0.0) / (runs * (runs - 1))


def _contrast(policy: str, less: str | None) -> Floats:
    return np.array([(name == policy) - (name == less) for name in POLICIES], np.float64)
