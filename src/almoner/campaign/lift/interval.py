"""The difference between those served and those held out, with an interval for every look."""

import math
from typing import NamedTuple

import numpy as np

from almoner.campaign.lift.cohorts import (
    CUBES,
    FORECAST,
    FORECASTS,
    KNOWN,
    OUTCOME,
    PEOPLE,
    SQUARED_WEIGHTS,
    SQUARES,
    UNKNOWN,
    UNKNOWN_VALUE,
    WEIGHT,
)
from almoner.campaign.lottery import HELD_OUT, SERVED
from almoner.compiled import Floats

_ALPHA = 0.05
# The mixture is narrowest at about eight times its scale. Most of it is on a twelfth of the plan,
# and the rest keeps the interval of use long before and after that.
_SCALES = 10.0 ** np.arange(-4, 5) / 12
_SHARES = np.where(np.arange(-4, 5) == 0, 0.92, 0.01)
# Each side needs this many outcomes, from this many clusters of equal size or their worth.
_OUTCOMES, _CLUSTERS = 20, 8
_MOST_UNKNOWN = 0.2
_STEEPEST = 2.0
_ROUNDING = 1e-12
_SIDES, _CONTRAST = ("served", "held out"), np.array([1.0, -1.0])


class Difference(NamedTuple):
    estimate: float
    low: float
    high: float
    baseline: float  # What those served would have averaged with the fallback.


class _Sides(NamedTuple):
    """Of those served and those held out."""

    weights: Floats
    clusters: Floats  # How many of equal size theirs are worth.
    means: Floats  # By sum and side.
    errors: Floats  # By sum, side and cluster: its part in the mean's error.


def multiplier(decisions: float, planned: float) -> float:
    """How many standard errors a mean of n decisions stays within, at all n together, in 95%.

    The z at which Σ_j p_j (1 + n/ρ_j)^(−1/2) exp(z² n / 2(n + ρ_j)) reaches 1/α: a mixture of
    normal martingales (Robbins 1970), to which Ville's inequality applies. With an estimated
    variance the guarantee is asymptotic (Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas 2024).
    """
    ratios = decisions / (planned * _SCALES)
    slopes, offsets = ratios / (1 + ratios) / 2, np.log(_ALPHA * _SHARES) - np.log1p(ratios) / 2
    square = (-offsets / slopes).min()
    for _ in range(6):  # Newton's method, from above on a convex function.
        terms = np.exp(offsets + slopes * square)
        square -= math.log(terms.sum()) * terms.sum() / (terms @ slopes)
    return math.sqrt(square)


def compare(
    tallies: Floats,
    cells: Floats,
    clustered: bool,
    span: tuple[float, float],
    middle: float,
    z: float,
) -> Difference | str:
    """The difference over some cohorts of one slot, or why there is none to give.

    It is that of the sides' weighted means of reward − β·forecast, with the β that leaves the least
    variance (Deng, Xu, Kohavi and Walker 2013). Variances come from the buckets' sums. Each side
    gets a score interval whose variance grows with its mean at the rate of the skew, as Wilson's
    does, and the two are combined as by Newcombe (1998). The result is stretched to hold for any
    mean in `span` of the unknown outcomes, provided it is the same on both sides.
    """
    from scipy.special import ndtr, stdtrit

    total = tallies[:, :2].sum(axis=0)
    if reason := _too_little(total, cells):
        return reason
    sides = _sides(tallies, cells, clustered)
    if clustered and sides.clusters.min() < _CLUSTERS:
        return f"too few units have been {_SIDES[sides.clusters.argmin()]}; it takes about ten"
    if (skews := _skews(total, sides)) is None:
        return "every outcome so far is the same"
    slope, variances = _adjust(sides.errors)
    freedom = np.maximum(sides.clusters - 2, 1)  # The mean takes one, and β another.
    shift = z**2 * skews / 2
    spread = stdtrit(freedom, ndtr(z)) * np.sqrt(variances * (freedom + 1) / freedom)
    # Wilson's limit away from the tail is too near for a few events, so that one is as a gamma's.
    far, near = (
        np.hypot(spread, shift) + abs(shift),
        np.maximum(spread - abs(shift) * 2 / 3, spread / 2),
    )
    above, below = np.where(shift > 0, [far, near], [near, far])

    means = sides.means[OUTCOME]
    estimate = float((means - slope * sides.means[FORECAST]) @ _CONTRAST)
    unknown = np.outer(span, total[:, UNKNOWN_VALUE]) - total[:, UNKNOWN] * (middle + means)
    moves = unknown / (sides.weights + total[:, UNKNOWN]) @ _CONTRAST
    return Difference(
        estimate,
        estimate - math.hypot(below[SERVED], above[HELD_OUT]) + float(moves.min(initial=0)),
        estimate + math.hypot(above[SERVED], below[HELD_OUT]) + float(moves.max(initial=0)),
        float(middle + means[SERVED] - estimate),
    )


def _sides(tallies: Floats, cells: Floats, clustered: bool) -> _Sides:
    """Without units, every bucket of every cohort is a cluster, and the cohorts are strata."""
    cells = cells.copy()
    # Forecasts count within a cohort, or the first, made in ignorance, would swamp the rest.
    usual = tallies[..., FORECASTS].sum(axis=1) / np.maximum(tallies[..., PEOPLE].sum(axis=1), 1)
    cells[..., FORECAST] -= usual[:, None, None] * cells[..., WEIGHT]
    # By sum, side, stratum and bucket.
    sums = (cells.sum(axis=0, keepdims=True) if clustered else cells).transpose(3, 1, 0, 2)
    weights, buckets = sums[WEIGHT].sum(axis=(1, 2)), sums.shape[3]
    means = sums.sum(axis=(2, 3)) / weights
    errors = (sums - means[..., None, None] * sums[WEIGHT]) / weights[:, None, None]
    errors = (errors - errors.mean(axis=3, keepdims=True)) * math.sqrt(buckets / (buckets - 1))
    clusters = weights**2 / (sums[WEIGHT] ** 2).sum(axis=(1, 2))
    return _Sides(weights, clusters, means, errors.reshape(3, 2, -1))


def _skews(total: Floats, sides: _Sides) -> Floats | None:
    """Each mean's third cumulant over its variance, or None if the outcomes do not vary.

    Both sides' outcomes are pooled, as a small holdout may not yet have had one of the rare ones.
    """
    known = total[:, KNOWN]
    mean = sides.means[OUTCOME] @ known / known.sum()
    square, cube = total[:, [SQUARES, CUBES]].sum(axis=0) / known.sum()
    if (variance := square - mean**2) <= _ROUNDING * square:
        return None
    per_row = total[:, SQUARED_WEIGHTS] / sides.weights**2
    # The design effect: rows of one unit act as one larger row.
    effect = (sides.errors[OUTCOME] ** 2).sum(axis=1) / (variance * per_row) @ known / known.sum()
    skews: Floats = (cube - 3 * mean * square + 2 * mean**3) / variance * per_row * max(effect, 1.0)
    return skews


def _adjust(errors: Floats) -> tuple[float, Floats]:
    """β, and the variance of the difference that it leaves, shared out between the sides."""
    outcome, forecast = _CONTRAST @ errors[OUTCOME], _CONTRAST @ errors[FORECAST]
    slope = 0.0
    if forecast @ forecast > _ROUNDING * (outcome @ outcome):
        slope = float(np.clip(outcome @ forecast / (forecast @ forecast), 0, _STEEPEST))
    apart = ((errors[OUTCOME] - slope * errors[FORECAST]) ** 2).sum(axis=1)
    return slope, apart * ((outcome - slope * forecast) ** 2).sum() / (apart.sum() or 1.0)


def _too_little(total: Floats, cells: Floats) -> str | None:
    known = total[:, KNOWN]
    if known.min() < _OUTCOMES:
        return (
            f"only {known.min():.0f} of those {_SIDES[known.argmin()]} have an outcome that "
            f"counts; it takes {_OUTCOMES}"
        )
    unknown = total[:, UNKNOWN] / (total[:, UNKNOWN] + cells[..., WEIGHT].sum(axis=(0, 2)))
    if unknown.max() > _MOST_UNKNOWN:
        return (
            f"{unknown.max():.0%} of those {_SIDES[unknown.argmax()]} were cancelled or have no "
            "outcome, and they may differ from the rest; report what became of them"
        )
    return None
