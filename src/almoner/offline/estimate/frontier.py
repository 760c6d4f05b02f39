"""What more budget buys, and what fairness costs."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from msgspec import Struct

from almoner import checks
from almoner.campaign.file.spec import Better
from almoner.offline.estimate.crossfit import UNAFFORDABLE, CrossFit, Terms
from almoner.offline.estimate.estimators import Estimate, Scores, Weighting
from almoner.offline.groups import Rule, arm_shares, describe_rule
from almoner.offline.logs.reader import Reading

SCALES = (0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0)
# Tolerances tried besides the campaign's own, as shares of the gap that no rule would leave.
_GAP_SHARES = (0.0, 0.25, 0.5, 0.75)


class Point(Struct, frozen=True):
    """The policy learned under one set of budgets and tolerances.

    `budgets` and `spent` are totals over the horizon. `random` is the reward of spending the same
    budgets blindly. `prices` are the model's own forecast of what one more unit of each would earn.
    """

    budgets: dict[str, float]
    reward: Estimate
    random: Estimate
    lift: dict[str, Estimate]
    spent: dict[str, float]
    prices: dict[str, float]
    arms: dict[str, float]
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


class Frontier(Struct, frozen=True):
    """A curve for each budget and for each fairness rule, with all else as the campaign has it."""

    campaign: Point
    fallback: Estimate
    budgets: dict[str, list[BudgetStep]]
    fairness: list[list[ToleranceStep]]
    horizon: int
    reward_field: str
    log: Reading
    warnings: list[str]
    better: Better = "higher"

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


def frontier(
    campaign: Any,
    log: Any,
    *,
    scales: Sequence[float] = SCALES,
    seed: int | None = None,
    progress: Callable[[], object] | None = None,
) -> Frontier:
    """Reward against each budget, at `scales` times its total, and against each rule's tolerance.

    At every step the policy is the best that the default model can learn from the log. It is
    scored by the doubly robust estimate, each row by a fit that did not see it. So this is what a
    campaign earns once it has learned; `replay` also counts the cost of learning. `progress` is
    called after each curve.
    """
    multiples = np.union1d(checks.array("scales", scales, (None,), 0.0, 1e6), [1.0]).tolist()
    tracer = _Tracer(CrossFit(campaign, log, seed))
    spec, budgets, fairness = tracer.fit.spec, {}, []
    advance = progress or (lambda: None)
    for index, name in enumerate(spec.budgets):
        budgets[name] = tracer.along_budget(index, multiples)
        advance()
    for index in range(len(spec.fairness)):
        fairness.append(tracer.along_tolerance(index))
        advance()
    return Frontier(
        tracer.own[0],
        tracer.fallback.estimate(),
        budgets,
        fairness,
        spec.horizon,
        spec.reward.field,
        tracer.fit.log.reading,
        tracer.fit.warnings + [UNAFFORDABLE] * (not tracer.own[0].affordable),
        spec.reward.better,
    )


class _Tracer:
    def __init__(self, fit: CrossFit) -> None:
        self.fit = fit
        fit.log.check_every_arm(fit.spec)
        self.fallback = fit.reward(fit.weigh(fit.always(0)))
        self.own = self._measure(fit.own)

    def along_budget(self, budget: int, multiples: list[float]) -> list[BudgetStep]:
        own, (name, total) = self.fit.own, list(self.fit.spec.budgets.items())[budget]
        steps = []
        for multiple in multiples if total else [1.0]:
            budgets = own.budgets.copy()
            budgets[budget] *= multiple
            step = self.own if multiple == 1 else self._measure(own._replace(budgets=budgets))
            if multiple == 1 or step[0].affordable:
                steps.append(step)
            # Money that no fold's policy can use ends the curve.
            if multiple > 1 and step[0].prices[name] == 0:
                break
        worths: list[Estimate | None] = []
        for (low, before), (high, after) in pairwise(steps):
            units = (high.budgets[name] - low.budgets[name]) / self.fit.spec.horizon
            worths.append(_difference(after, before, self.fit.sign * units))
        return [
            BudgetStep(point.budgets[name], worth, point)
            for (point, _), worth in zip(steps, [*worths, None], strict=True)
        ]

    def along_tolerance(self, rule: int) -> list[ToleranceStep]:
        own = self.fit.own

        def at(tolerance: float) -> tuple[Point, Scores]:
            tolerances = [*own.tolerances[:rule], tolerance, *own.tolerances[rule + 1 :]]
            return self._measure(own._replace(tolerances=tolerances))

        lifted = at(math.inf)
        tried = {float(f"{share * lifted[0].fairness[rule].gap:.2g}") for share in _GAP_SHARES}
        steps = {tolerance: at(tolerance) for tolerance in tried - {own.tolerances[rule]}}
        steps = {tolerance: step for tolerance, step in steps.items() if step[0].affordable}
        steps |= {own.tolerances[rule]: self.own, math.inf: lifted}
        return [
            ToleranceStep(tolerance, _difference(lifted[1], scores, self.fit.sign), point)
            for tolerance, (point, scores) in sorted(steps.items())
        ]

    def _measure(self, terms: Terms) -> tuple[Point, Scores]:
        fit, spec = self.fit, self.fit.spec
        policy, prices = fit.best(terms)
        weighting = fit.weigh(policy)
        reward, blind = fit.reward(weighting), fit.reward(fit.weigh(fit.blind(terms.budgets)))
        shared = fit.shared_variance(weighting, terms.budgets)
        spent = [fit.spend(weighting, budget).terms.mean() for budget in range(len(spec.budgets))]

        def by_budget(values: Any, scale: float) -> dict[str, float]:
            return {name: float(f"{values[i] * scale:.12g}") for i, name in enumerate(spec.budgets)}

        point = Point(
            by_budget(terms.budgets, spec.horizon),
            reward.estimate(shared),
            blind.estimate(),
            {
                "random": reward.minus(blind).estimate(shared),
                "fallback": reward.minus(self.fallback).estimate(shared),
            },
            by_budget(spent, spec.horizon),
            by_budget(prices, 1.0),
            arm_shares(spec, policy.sum(axis=0)),
            [self._rule(i, limit, weighting, reward) for i, limit in enumerate(terms.tolerances)],
            weighting.effective_rows,
        )
        return point, reward

    def _rule(self, index: int, tolerance: float, weighting: Weighting, reward: Scores) -> Rule:
        fit, parity = self.fit, self.fit.state.policy.parity[index]
        groups = fit.log.groups[:, index].astype(np.int64)

        def totals(values: Any, rows: Any = ...) -> Any:
            return np.bincount(groups[rows], values, len(parity.shares))

        # Each fold has a policy of its own, and their gaps would cancel if they were pooled.
        planned, gaps = (weighting.policy * fit.costs[:, :, parity.budget]).sum(axis=1), []
        for fold in fit.folds:
            per_head = totals(planned[fold], fold) / parity.shares / len(fold)
            gaps.append(np.abs(per_head - planned[fold].mean()).max())
        return describe_rule(
            fit.spec,
            index,
            tolerance,
            float(np.mean(gaps)) if max(gaps) > 1e-9 * planned.mean() else 0.0,
            arms=np.column_stack([totals(chances) for chances in weighting.policy.T]),
            spent=totals(fit.spend(weighting, parity.budget).terms),
            rewards=totals(reward.terms),
        )


def _difference(one: Scores, other: Scores, units: float = 1.0) -> Estimate:
    """Between two fitted policies, whose variance is doubled as `shared_variance` explains."""
    difference = one.minus(other)
    return difference.estimate(difference.variance).times(1 / units)
