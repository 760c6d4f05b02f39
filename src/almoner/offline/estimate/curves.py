"""The result of `frontier`."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl
from msgspec import Struct

from almoner import checks
from almoner.campaign.file.node import listing
from almoner.campaign.file.spec import Better, direction
from almoner.errors import InputError
from almoner.offline.estimate.estimators import Estimate
from almoner.offline.groups import Rule
from almoner.offline.logs.log import Reading


class Point(Struct, frozen=True):
    """The policy learned under one set of budgets and tolerances.

    `budgets` and `spent` are totals over the horizon. `lottery` is the reward of the best mix of
    arms for the same budgets, given at random, and `random` that of spending them blindly. A rival
    that the log cannot speak to is None, and has no `lift`. `prices` are the model's own forecast
    of what one more unit of each budget would earn.
    """

    budgets: dict[str, float]
    reward: Estimate
    lottery: Estimate | None
    random: Estimate | None
    lift: dict[str, Estimate]
    spent: dict[str, float]
    prices: dict[str, float]
    arms: dict[str, float]
    lottery_arms: dict[str, float]
    fairness: list[Rule]
    effective_rows: float

    @property
    def affordable(self) -> bool:
        """If not, this is the cheapest policy, and it has no prices."""
        return not any(map(math.isnan, self.prices.values()))


class BudgetStep(Struct, frozen=True):
    """`worth` is how much each further unit improves the total reward, up to the next step."""

    total: float
    worth: Estimate | None
    point: Point


class ToleranceStep(Struct, frozen=True):
    """`cost` is the reward per decision given up, against lifting the rule: the last step."""

    tolerance: float
    cost: Estimate
    point: Point


class Target(Struct, frozen=True):
    """The least `total` of a budget whose estimated reward per decision reaches `reward`.

    Below `least` the log rules that out, and from `enough` it confirms it. Each is None if no
    budget on the curve does so.
    """

    reward: float
    total: float | None
    least: float | None
    enough: float | None


class Frontier(Struct, frozen=True):
    """A curve for each budget and for each fairness rule, with all else as the campaign has it.

    `unanswered` holds the totals of each budget that the log cannot speak to. A rule's curve is
    empty if the log cannot say what lifting it would do. With `rate`, rewards are shares.
    """

    campaign: Point
    fallback: Estimate | None
    budgets: dict[str, list[BudgetStep]]
    unanswered: dict[str, list[float]]
    targets: dict[str, Target]
    fairness: list[list[ToleranceStep]]
    horizon: int
    reward_field: str
    log: Reading
    warnings: list[str]
    rate: bool
    better: Better

    def __repr__(self) -> str:
        return repr(self.summary())

    def summary(self) -> pl.DataFrame:
        """A row per step of every curve."""
        steps = [(name, s.total, s.point) for name, curve in self.budgets.items() for s in curve]
        for rule, curve in zip(self.campaign.fairness, self.fairness, strict=True):
            steps += [(f"{rule.budget} by {rule.by}", s.tolerance, s.point) for s in curve]
        return pl.DataFrame(
            [(name, at, point.reward.value, *point.reward.interval) for name, at, point in steps],
            schema=["curve", "at", "reward", "low", "high"],
            orient="row",
        )

    def budget_for(self, target: float, budget: str | None = None) -> Target:
        """The total of `budget` that reaches a mean reward of `target`; a sole one needs no name.

        Between two steps the curve is a straight line, which a mix of their policies attains.
        """
        target, sign = checked_target(target, self.rate), direction(self.better)
        names = [name for name in self.budgets if budget in (None, name)]
        if len(names) != 1:
            raise InputError(f"budget must name one of the budgets: {listing(list(self.budgets))}")
        curve = self.budgets[names[0]]
        totals, rewards = [s.total for s in curve], [s.point.reward.times(sign) for s in curve]
        total, least, enough = (
            _crossing(totals, values, sign * target)
            for values in np.array([(r.value, r.interval[1], r.interval[0]) for r in rewards]).T
        )
        if least == totals[0]:  # Nothing below the curve was ruled out.
            least = 0.0
        return Target(target, total, least, enough)


def checked_target(target: float, rate: bool) -> float:
    most = 1.0 if rate else checks.LARGEST_AMOUNT
    return checks.number("target, a reward per decision,", target, 0.0 if rate else -most, most)


def _crossing(totals: Sequence[float], values: Sequence[float], target: float) -> float | None:
    for index, value in enumerate(values):
        if value >= target:
            near = slice(max(index - 1, 0), index + 1)
            return float(np.interp(target, values[near], totals[near]))
    return None
