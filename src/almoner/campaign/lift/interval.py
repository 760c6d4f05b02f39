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
_SIDES = ("served", "held out")


class Difference(NamedTuple):
    estimate: float
    low: float
    high: float
    baseline: float  # What those served would have averaged with the fallback, less the middle.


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
    cells = cells.copy()
    # Within a cohort, so that the first forecasts, made with nothing learned, do not swamp the rest.
    usual = tallies[..., FORECASTS].sum(axis=1) / np.maximum(tallies[..., PEOPLE].sum(axis=1), 1)
    cells[..., FORECAST] -= usual[:, None, None] * cells[..., WEIGHT]
    # From here on: by sum, side, stratum and bucket.
    sums = (cells.sum(axis=0, keepdims=True) if clustered else cells).transpose(3, 1, 0, 2)
    weights = sums[WEIGHT].sum(axis=(1, 2))
    clusters = weights**2 / (sums[WEIGHT] ** 2).sum(axis=(1, 2))
    if clustered and clusters.min() < _CLUSTERS:
        return f"too few units have been {_SIDES[clusters.argmin()]}; it takes about ten"
    means = sums.sum(axis=(2, 3)) / weights
    errors = (sums - means[..., None, None] * sums[WEIGHT]) / weights[:, None, None]
    errors -= errors.mean(axis=3, keepdims=True)
    errors = errors.reshape(3, 2, -1) * math.sqrt(sums.shape[3] / (sums.shape[3] - 1))

    shares = total[:, KNOWN] / total[:, KNOWN].sum()
    mean, square, cube = (
        means[OUTCOME] @ shares,
        *total[:, [SQUARES, CUBES]].sum(axis=0) / total[:, KNOWN].sum(),
    )
    variance = square - mean**2
    if variance <= 1e-12 * square:
        return "every outcome so far is the same"
    # What one more rare outcome would add to a side's mean. Rows of a unit come together.
    per_row = total[:, SQUARED_WEIGHTS] / weights**2
    together = (errors[OUTCOME] ** 2).sum(axis=1) / (variance * per_row) @ shares
    skew = (cube - 3 * mean * square + 2 * mean**3) / variance * per_row * max(together, 1.0)

    outcome, forecast = errors[[OUTCOME, FORECAST], 0] - errors[[OUTCOME, FORECAST], 1]
    informative = forecast @ forecast > 1e-12 * (outcome @ outcome)
    slope = (
        np.clip(outcome @ forecast / (forecast @ forecast), 0, _STEEPEST) if informative else 0.0
    )
    variances = ((errors[OUTCOME] - slope * errors[FORECAST]) ** 2).sum(axis=1)
    if variances.any():
        variances *= ((outcome - slope * forecast) ** 2).sum() / variances.sum()
    freedom = np.maximum(clusters - 1 - informative, 1)
    t = stdtrit(freedom, ndtr(z))
    shift = z**2 * skew / 2
    reach = np.sqrt(t**2 * variances * clusters / freedom + shift**2)
    above, below = reach + shift, reach - shift

    served, held_out = means[OUTCOME] - slope * means[FORECAST]
    estimate = served - held_out
    unknown = np.outer(span, total[:, UNKNOWN_VALUE]) - total[:, UNKNOWN] * (
        middle + means[OUTCOME]
    )
    moves = unknown / (weights + total[:, UNKNOWN]) @ [1, -1]
    return Difference(
        float(estimate),
        float(estimate - math.hypot(below[0], above[1]) + moves.min(initial=0)),
        float(estimate + math.hypot(above[0], below[1]) + moves.max(initial=0)),
        float(means[OUTCOME, 0] - estimate),
    )


def _too_little(total: Floats, cells: Floats) -> str | None:
    known = total[:, KNOWN]
    if known.min() < _OUTCOMES:
        return (
            f"only {known.min():.0f} of those {_SIDES[known.argmin()]} have an outcome that counts; "
            f"it takes {_OUTCOMES}"
        )
    unknown = total[:, UNKNOWN] / (total[:, UNKNOWN] + cells[..., WEIGHT].sum(axis=(0, 2)))
    if unknown.max() > _MOST_UNKNOWN:
        return (
            f"{unknown.max():.0%} of those {_SIDES[unknown.argmax()]} were cancelled or have no "
            "outcome, and they may differ from the rest; report what became of them"
        )
    return None
