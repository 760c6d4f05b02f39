"""Off-policy estimates of a policy's mean outcome, on arrays.

With wᵢ = π(aᵢ | xᵢ)/pᵢ, the policy's chance of the logged arm over the log's:

- inverse propensity (Horvitz and Thompson 1952): mean of wᵢ·yᵢ
- self-normalised (Hájek 1971): Σ wᵢ·yᵢ / Σ wᵢ
- doubly robust (Dudík, Langford and Li 2011): mean of Σₐ π(a | xᵢ)·q(xᵢ, a) + wᵢ·(yᵢ − q(xᵢ, aᵢ))

The first is unbiased, and so is the last if neither π nor q was fitted on the row that it scores.
The intervals are normal approximations, so their coverage is measured, not proven.
"""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

from almoner import checks
from almoner.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

Z_95 = 1.959963984540054
FEWEST_EFFECTIVE_ROWS = 30
# Weights average 1 where there is overlap. A miss must be both large and beyond chance.
_LARGE_MISS = 0.02
BEYOND_CHANCE = 4.5


class Estimate(Struct, frozen=True):
    """A value and its 95% interval."""

    value: float
    interval: tuple[float, float]

    @classmethod
    def normal(cls, value: float, variance: float) -> "Estimate":
        margin = Z_95 * math.sqrt(variance)
        return cls(float(value), (float(value - margin), float(value + margin)))

    def times(self, factor: float) -> "Estimate":
        low, high = sorted(factor * end for end in self.interval)
        return Estimate(factor * self.value, (low, high))


class Estimates(Struct, frozen=True):
    """`doubly_robust` is None where there were no predictions."""

    inverse_propensity: Estimate
    self_normalised: Estimate
    doubly_robust: Estimate | None
    effective_rows: float


class Scores(NamedTuple):
    """A term per row, whose mean is an estimate, and the most that one more row could add."""

    terms: Floats
    largest_term: float

    @property
    def variance(self) -> float:
        """Counts one more row, of the greatest weight and the worst surprise.

        The sample variance alone knows nothing of rare heavy rows that did not turn up.
        """
        count = len(self.terms)
        return float(self.terms.var() / max(count - 1, 1) + (self.largest_term / count) ** 2)

    def estimate(self, more_variance: float = 0.0) -> Estimate:
        return Estimate.normal(self.terms.mean(), self.variance + more_variance)

    def minus(self, other: "Scores") -> "Scores":
        """The paired difference."""
        terms = self.terms - other.terms
        return Scores(terms, max(self.largest_term, other.largest_term) if terms.any() else 0.0)


class Weighting:
    """A log seen through a policy, which has a row of probabilities for each row of the log.

    A negative arm is one that the policy does not have.
    """

    def __init__(self, arms: Ints, probabilities: Floats, policy: Floats) -> None:
        self.policy = policy
        self._cells = np.arange(len(arms)) * policy.shape[1] + np.maximum(arms, 0)
        inverses = (arms >= 0) / probabilities
        self.weights = policy.take(self._cells) * inverses
        used = np.ones(len(arms)) @ policy > 0
        self.heaviest = float((inverses * used[np.maximum(arms, 0)]).max() * policy.max())

    @property
    def effective_rows(self) -> float:
        """Kish's effective sample size, (Σ w)² / Σ w²."""
        squares = self.weights @ self.weights
        return float(self.weights.sum() ** 2 / squares) if squares else 0.0

    def check_overlap(self) -> None:
        check_cover(self.weights, self.heaviest, "this policy's choices")
        if self.effective_rows < FEWEST_EFFECTIVE_ROWS:
            raise InputError(
                f"too little overlap: the rows that agree with this policy are worth only "
                f"{self.effective_rows:.0f}, and an estimate needs {FEWEST_EFFECTIVE_ROWS}; "
                "use a longer log, or one that tried these arms more often"
            )

    def inverse_propensity(self, outcomes: Floats) -> Scores:
        return Scores(self.weights * outcomes, self.heaviest * float(np.abs(outcomes).max()))

    def self_normalised(self, outcomes: Floats) -> Scores:
        """The ratio, linearised about its own value."""
        weights = self.weights / self.weights.mean()
        value = weights @ outcomes / len(outcomes)
        return Scores(value + weights * (outcomes - value), self.heaviest * np.ptp(outcomes))

    def doubly_robust(self, outcomes: Floats, predictions: Floats) -> Scores:
        surprises = outcomes - predictions.take(self._cells)
        terms = np.einsum("ia,ia->i", self.policy, predictions) + self.weights * surprises
        return Scores(terms, self.heaviest * float(np.abs(surprises).max()))

    def estimates(
        self, outcomes: Floats, predictions: Floats | None, more_variance: float = 0.0
    ) -> Estimates:
        robust = None if predictions is None else self.doubly_robust(outcomes, predictions)
        return Estimates(
            self.inverse_propensity(outcomes).estimate(more_variance),
            self.self_normalised(outcomes).estimate(more_variance),
            None if robust is None else robust.estimate(more_variance),
            self.effective_rows,
        )


def check_cover(weights: Floats, heaviest: float, what: str) -> None:
    """The mean weight estimates the share of decisions in which the log could have agreed."""
    cover = weights.mean()
    noise = math.sqrt(Scores(weights, heaviest).variance)
    if abs(cover - 1) <= max(_LARGE_MISS, BEYOND_CHANCE * noise):
        return
    if cover > 1:
        raise InputError(
            f"the log has {what} {cover:.3g} times as often as its probabilities say; give the "
            "chance with which each row's arm was drawn, and leave no arm's rows out"
        )
    raise InputError(
        f"no overlap: by its probabilities, the log tried {what} for only {cover:.0%} of "
        "requests; correct them, or keep only the kinds of request for which every arm had a chance"
    )


def estimate_value(
    arms: ArrayLike,
    rewards: ArrayLike,
    probabilities: ArrayLike,
    policy: ArrayLike,
    predictions: ArrayLike | None = None,
) -> Estimates:
    """A policy's mean reward from a log's arms, rewards and probabilities, one of each per row.

    `policy` holds each row's arm, or its probability of every arm. `predictions` holds each row's
    expected reward under every arm. Neither may have been fitted on the rows that it describes.
    """
    outcomes = checks.array("rewards", rewards, (None,))
    if not (count := len(outcomes)):
        raise InputError("rewards is empty; give at least one logged row")
    if probabilities is None:
        raise InputError("probabilities is missing; give the chance with which each arm was drawn")
    chances = checks.array("probabilities", probabilities, (count,), 1e-12, 1.0)
    expected = None
    if predictions is not None:
        expected = checks.array("predictions", predictions, (count, None))
    target = checks.array("policy", policy)
    n_arms = None if expected is None else expected.shape[1]
    if target.ndim == 1:
        chosen = checks.indices("policy", target, (count,), n_arms or checks.MAX_ARMS)
        logged = checks.indices("arms", arms, (count,), n_arms or checks.MAX_ARMS)
        target = certain(chosen, n_arms or int(max(chosen.max(), logged.max())) + 1)
    else:
        target = check_policy(target, count, n_arms)
        logged = checks.indices("arms", arms, (count,), target.shape[1])
    weighting = Weighting(logged, chances, target)
    weighting.check_overlap()
    return weighting.estimates(outcomes, expected)


def check_policy(policy: ArrayLike, rows: int, n_arms: int | None) -> Floats:
    table = checks.array("policy", policy, (rows, n_arms), 0.0, 1.0)
    totals = table @ np.ones(table.shape[1])
    for row in np.flatnonzero(np.abs(totals - 1) > 1e-6)[:1]:
        raise InputError(f"policy: the probabilities of row {row} add up to {totals[row]:g}, not 1")
    return table


def certain(arms: Ints, n_arms: int) -> Floats:
    """The policy that gives each row its one arm."""
    checks.fits_in_memory("rows × arms", len(arms), n_arms)
    policy = np.zeros((len(arms), n_arms))
    policy[np.arange(len(arms)), arms] = 1.0
    return policy
