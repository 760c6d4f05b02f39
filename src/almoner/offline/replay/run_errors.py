"""Intervals for a replay that allow for the luck of the log, and not only of its shuffles."""

import numpy as np

from almoner.offline.estimate.estimators import Estimate, Floats, Ints

POLICIES = ("campaign", "random", "fallback")


class RunErrors:
    """A run's mean reward errs by a sum over its rows, and runs share errors by sharing rows.

    With eᵣᵢ = (yᵢ − run r's mean)/T where run r matched row i, and 0 elsewhere, the covariance of
    two runs is estimated by Σᵢ eᵣᵢ·eₛᵢ. More runs do not shrink that part; they do shrink the
    variance between runs. For a lift, the rows that both policies matched cancel.
    """

    def __init__(self, rewards: Floats, horizon: int) -> None:
        self._rewards = rewards
        self._means: list[Floats] = []
        self._sums = np.zeros((len(POLICIES), len(rewards)))
        self._within = np.zeros((len(POLICIES), len(POLICIES)))
        # One more row with the worst surprise keeps a run with no successes from looking certain.
        self._unseen = float(np.ptp(rewards) / horizon) ** 2

    def add(self, matched: dict[str, Ints]) -> None:
        rows = [matched[name] for name in POLICIES]
        means = np.array([self._rewards[some].mean() for some in rows])
        errors = [(self._rewards[some] - means[i]) / len(some) for i, some in enumerate(rows)]
        self._means.append(means)
        for index, total in enumerate(self._sums):
            spread = np.zeros(len(total))
            spread[rows[index]] = errors[index]
            total += spread
            self._within[index] += [spread[some] @ errors[i] for i, some in enumerate(rows)]

    def estimate(self, policy: str, less: str | None = None) -> Estimate:
        """A policy's mean reward, or its lift over another."""
        contrast = _contrast(policy, less)
        values, runs = np.array(self._means) @ contrast, len(self._means)
        between = float(contrast @ self._within @ contrast) / runs
        if runs == 1:
            return Estimate.normal(values[0], between + self._unseen)
        common = self._common(contrast)
        if policy == "campaign":
            # A lucky row also teaches other runs to pick rows like it. Pairs of rows that so help
            # each other can at most double the variance of the lift over blind spending.
            common += self._common(_contrast("campaign", "random"))
        between = max(between - self._common(contrast), values.var(ddof=1))
        return Estimate.normal(values.mean(), common + between / runs + self._unseen)

    def _common(self, contrast: Floats) -> float:
        total, runs = contrast @ self._sums, len(self._means)
        across = total @ total - contrast @ self._within @ contrast
        return max(float(across), 0.0) / (runs * (runs - 1))


def _contrast(policy: str, less: str | None) -> Floats:
    return np.array([(name == policy) - (name == less) for name in POLICIES], np.float64)
