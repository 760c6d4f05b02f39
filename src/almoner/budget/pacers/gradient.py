"""The projected-gradient pacers of Chzhen, Giraud, Li and Stoltz 2023."""

import math
from typing import Final

import numpy as np
from numpy.typing import ArrayLike

from almoner import checks
from almoner.budget.pacer import Books, Pacer, Prices
from almoner.budget.rules.constraints import Constraints
from almoner.budget.scorer import Scorer
from almoner.compiled import Floats, Random, kernel
from almoner.errors import InputError
from almoner.models.request import Request, Shape


class DualGradient(Pacer):
    """λ ← max(0, λ + step·(ĉ − (B − margin))), from λ = 0, with B the cap per round.

    Proven: totals overshoot T·(B − margin) by an amount of order (1 + ‖λ*‖)/step, so the right
    step is about (1 + ‖λ*‖)/√T, for rewards and costs of size 1. `margin` is per round: a number
    for every budget, or one per budget, or one per constraint with those of parity included.
    """

    def __init__(self, step: float, margin: ArrayLike = 0.0) -> None:
        self.step = checks.positive("step", step)
        self.margin = checks.array("margin", margin, (None,), 0.0)

    def build(self, constraints: Constraints, horizon: int, shape: Shape) -> Prices:
        return GradientPrices(constraints, horizon, self.margin, self.step, math.inf)


class DoublingDualGradient(Pacer):
    """`DualGradient` with step 2ᵏ/√T in regime k = 0, 1, …, restarted from λ = 0 in each.

    Regime k ends when the positive part of its own Σ (cost − (B − margin)) has a norm above
    threshold·m·√(T·ln(T·(k + 2))), for m constraints. Proven, for larger constants than these
    practical defaults: the budget holds with high probability, and regret is Õ((1 + ‖λ*‖)·√T).
    The default margin is 1/(2√T), or half of a budget's cap per round if that is less.
    """

    def __init__(self, threshold: float = 0.01, margin: ArrayLike | None = None) -> None:
        self.threshold = checks.positive("threshold", threshold)
        self.margin = None if margin is None else checks.array("margin", margin, (None,), 0.0)

    def build(self, constraints: Constraints, horizon: int, shape: Shape) -> Prices:
        step, margin = horizon**-0.5, self.margin
        if margin is None:
            margin = np.minimum(step, constraints.caps[: constraints.n_budgets] / horizon) / 2
        return GradientPrices(constraints, horizon, margin, step, self.threshold)


class GradientPrices(Prices):
    targets: Final[Floats]  # B − margin.
    rate: float
    threshold: Final[float]
    regime: int
    start: int
    start_totals: Floats

    def __init__(
        self, constraints: Constraints, horizon: int, margin: Floats, rate: float, threshold: float
    ) -> None:
        super().__init__(constraints)
        count, n_budgets = len(self.values), constraints.n_budgets
        if len(margin) not in (1, n_budgets, count):
            raise InputError(
                f"margin has {len(margin)} values; give one, or one per constraint ({count})"
            )
        self.targets = constraints.caps / horizon
        self.targets[: n_budgets if len(margin) == 1 else len(margin)] -= margin
        self.rate, self.threshold, self.start_totals = rate, threshold, np.zeros(count)

    @kernel
    def step(
        self, books: Books, scorer: Scorer, request: Request, costs: Floats, random: Random
    ) -> None:
        if scorer.learner.exploration.warming_up(scorer.learner.model):
            return  # As published, prices first move after the warm-up.
        prices, weights, source = self.values, books.weights, books.totals.constraints.source
        for j in range(len(prices)):
            excess = weights[j] * costs[source[j]] - self.targets[j]
            prices[j] = max(prices[j] + self.rate * excess, 0.0)
        if self.threshold < math.inf and self._overshoots(books):
            self.regime += 1
            self.rate *= 2.0
            self.start = books.rounds
            for j in range(len(prices)):
                prices[j], self.start_totals[j] = 0.0, books.totals.committed(j)

    @kernel
    def _overshoots(self, books: Books) -> bool:
        squares, count = 0.0, len(self.values)
        for j in range(count):
            spent = books.totals.committed(j) - self.start_totals[j]
            squares += max(spent - (books.rounds - self.start) * self.targets[j], 0.0) ** 2
        horizon = books.horizon
        limit = (self.threshold * count) ** 2 * horizon * math.log(horizon * (self.regime + 2))
        # Costs far above 1 would end a regime every round, until the step overflowed.
        return squares > limit and self.regime < 64
