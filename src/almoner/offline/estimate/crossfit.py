"""Predictions and policies for each row of a log, fitted without that row's outcome."""

import math
from collections.abc import Sequence
from copy import copy, deepcopy
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from almoner import checks
from almoner.budget.optimum import Infeasible, optimum
from almoner.budget.rules.constraints import Constraints
from almoner.budget.rules.parity import Parity
from almoner.campaign.file import read_spec
from almoner.campaign.file.spec import direction
from almoner.models.request import Request
from almoner.offline.estimate.estimators import Floats, Ints, certain
from almoner.offline.estimate.evidence import evidence_of
from almoner.offline.estimate.lottery import ArmMeans, held_out_means, lottery, sizes
from almoner.offline.kernels import fit_and_predict, subtract_prices
from almoner.offline.logs.units import check_units, split
from almoner.offline.openings import or_fallback
from almoner.offline.pooled import Pooled

ADAPTIVE = (
    "An adaptive campaign wrote this log. It drew lots only where it was in doubt, so the figures "
    "rest on those requests, and on the model for the ones most like them."
)
UNAFFORDABLE = (
    "No policy can serve every request within these budgets and rules. The figures are those of "
    "giving the cheapest arm, which passes a cap; a live campaign would refuse some requests."
)
# Prices are solved on at most this many rows of a fold.
_PRICED_ROWS = 20_000
# Noise of this size, relative to the differences between arms, mixes arms that tie.
_JITTER = 1e-2

# A policy needs an arm that it gives to over this share of requests. A campaign explores less.
_NEEDED = 0.01


class Terms(NamedTuple):
    """Each budget per decision, and each rule's tolerance, which is infinite if it is lifted."""

    budgets: Floats
    tolerances: Sequence[float]


class CrossFit:
    """The default model's expected reward and costs, for each fold from all the others."""

    def __init__(self, campaign: Any, source: Any, seed: int | None) -> None:
        given = read_spec(getattr(campaign, "spec", campaign))
        self.pooled = pooled = Pooled(replace(given, policy=None), source)
        self.state, spec, log = pooled.state, pooled.state.spec, pooled.log
        self.spec, self.log = spec, log
        self.sign = direction(spec.reward.better)
        self.warnings = [ADAPTIVE] * log.reading.adaptive + log.reading.warnings + pooled.warnings
        self.own = Terms(
            self.state.policy.budget / spec.planned,
            [rule.tolerance for rule in self.state.policy.parity],
        )
        shape, engine = self.state.shape, self.state.policy.engine
        with log.named():
            checks.fits_in_memory(
                "rows × arms × (budgets + 4)", len(log), shape.n_arms, shape.n_budgets + 4
            )
            check_units(log.units, spec)
        self.rewards = np.zeros((len(log), shape.n_arms))
        self.costs = np.zeros((len(log), shape.n_arms, shape.n_budgets))
        random = np.random.default_rng(spec.seed if seed is None else checks.seed(seed))
        self.folds = split(log.units, random)
        for index, fold in enumerate(self.folds):
            others = np.concatenate(self.folds[index + 1 :] + self.folds[:index])
            fit_and_predict(
                deepcopy(engine.scorer),
                self.state.encoder,
                Request(shape),
                log.rows,
                log.arms,
                log.outcomes,
                log.bills(self.state),
                others[log.arms[others] >= 0],
                fold,
                self.rewards,
                self.costs,
            )
        self.groups = log.groups.astype(np.int64)
        self._noise = random.uniform(-_JITTER, _JITTER, self.rewards.shape)
        self.earnings = evidence_of(log, log.rewards, self.rewards)
        self.spending = [
            evidence_of(log, log.costs[:, budget], self.costs[:, :, budget])
            for budget in range(shape.n_budgets)
        ]

    def best(self, terms: Terms) -> tuple[Floats, Floats]:
        """The policy that the predictions favour under these terms, and each budget's price.

        If no policy keeps the terms, it is the cheapest one, and the prices are NaN.
        """
        binding = [i for i, tolerance in enumerate(terms.tolerances) if math.isfinite(tolerance)]
        rules = self.state.policy.parity
        parity = [Parity(rules[i].budget, rules[i].shares, terms.tolerances[i]) for i in binding]
        chosen, all_prices, open = np.zeros(len(self.log), np.int64), [], self.pooled.open
        least = self.state.engine.allocator.books.min_returns
        for fold in self.folds:
            costs, caps = self.pooled.with_limits(fold, self.costs[fold], terms.budgets)
            constraints = Constraints(caps, parity, horizon=1)
            groups = np.ascontiguousarray(self.groups[fold][:, binding])
            scores = self.sign * (self.rewards[fold] - self.rewards[fold, :1])
            scores += self._noise[fold] * (np.abs(scores).mean() or 1.0)
            scores = np.where(open[fold], scores - self.costs[fold] @ least, -np.inf)
            prices = np.zeros(len(constraints.caps))
            if len(prices):
                some = slice(_PRICED_ROWS)
                members = groups[some] if parity else None
                try:
                    prices = optimum(scores[some], costs[some], caps, parity, members).prices
                except Infeasible:
                    chosen[fold] = sizes(self.costs[fold], self.own.budgets, open[fold]).argmin(
                        axis=1
                    )
                    all_prices.append(np.full(len(terms.budgets), np.nan))
                    continue
            room = np.zeros(len(prices)), np.zeros(len(caps))
            subtract_prices(constraints, prices, groups, costs, scores, *room)
            chosen[fold] = scores.argmax(axis=1)
            all_prices.append(prices[: len(terms.budgets)])
        return certain(chosen, self.rewards.shape[1]), np.mean(all_prices, axis=0)

    def blind(self, budgets: Floats) -> Floats:
        """The cheapest arm, or a dearer one at random for as many as the budgets allow."""
        open, offered = self.pooled.open, self.state.encoder.offered
        costs = np.where(open[:, :, None], self.costs, self.costs[:, :1]).mean(axis=0)
        dear = sizes(costs, self.own.budgets, offered)
        cheapest, dearer = dear.argmin(), offered & (dear > dear.min())
        paid = dearer if dearer.any() else offered
        extra, spare = costs[paid].mean(axis=0) - costs[cheapest], budgets - costs[cheapest]
        share = max(np.min(spare[extra > 0] / extra[extra > 0], initial=1.0), 0.0)
        mixture = share * paid / paid.sum()
        mixture[cheapest] += 1 - share
        return or_fallback(np.tile(mixture, (len(self.log), 1)), open)

    def learn(self) -> tuple[Floats, Floats]:
        """`best` on the campaign's own terms. It may give any arm to anyone, so must a trial."""
        self.log.check_every_arm(self.spec)
        return self.best(self.own)

    def lottery(self, budgets: Floats) -> Floats:
        """The best mix of arms for these budgets, the same for everyone in a fold."""
        return lottery(self.state, self.pooled.open, self.folds, self._arm_means, budgets)

    def always(self, arm: int) -> Floats:
        return certain(np.full(len(self.rewards), arm), self.rewards.shape[1])

    def among(self, rows: Ints) -> Self:
        """For scoring policies on these rows alone, which are in order. It can learn no more."""
        part = copy(self)
        part.rewards, part.costs, part.groups = (
            self.rewards[rows],
            self.costs[rows],
            self.groups[rows],
        )
        part.earnings = self.earnings.among(rows)
        part.spending = [evidence.among(rows) for evidence in self.spending]
        part.folds = [np.flatnonzero(np.isin(rows, fold)) for fold in self.folds]
        return part

    def check_tried(self, policy: Floats) -> None:
        for arm in np.flatnonzero(policy.mean(axis=0) > _NEEDED).tolist():
            self.log.check_tried(arm, self.state.arms.names[arm])

    @cached_property
    def _arm_means(self) -> list[ArmMeans]:
        offered = self.state.encoder.offered
        if self.log.chances is None:
            return held_out_means(self.log, self.folds, len(offered))
        # A campaign's probabilities are too uneven to weigh by, so its model's forecasts serve.
        return [
            ArmMeans(self.rewards[fold].mean(axis=0), self.costs[fold].mean(axis=0), offered)
            for fold in self.folds
        ]
