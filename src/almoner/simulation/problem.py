"""A problem: a world with a known truth, and the budgets that go with it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from almoner import checks
from almoner.budget.optimum import Optimum, optimum
from almoner.budget.rules.parity import Parity
from almoner.compiled import Floats, Ints, Random, interpreted
from almoner.compiled.random import Halton
from almoner.models.request import Request, Shape
from almoner.policies.budgeted import Budgeted
from almoner.policies.policy import Policy
from almoner.simulation.world import World, survey

_SURVEY_CELLS = 2**23


class Problem:
    """`budget` is per round. `terms` are the `Budgeted` options that describe the costs.

    `uniforms` is how many uniform numbers a request takes, if it takes nothing else; the optimum
    is then integrated on Halton points, which is far more accurate than sampling. `samples`
    is the most requests to integrate over.
    """

    def __init__(
        self,
        world: World,
        shape: Shape,
        *,
        budget: ArrayLike = (),
        parity: Sequence[Parity] = (),
        budget_names: Sequence[str] | None = None,
        terms: dict[str, Any] | None = None,
        uniforms: int = 0,
        samples: int = 2**16,
    ) -> None:
        self.world, self.shape, self.parity = world, shape, list(parity)
        self.budget = checks.array("budget", budget, (shape.n_budgets,), 0.0)
        self.budget_names = list(budget_names or (f"budget {b}" for b in range(shape.n_budgets)))
        self.terms, self.uniforms, self.samples = terms or {}, uniforms, samples
        self.arrivals: object = None  # The records and the clock, if a campaign file made it.

    def totals(self, horizon: int) -> Floats:
        """The budgets over a horizon, as people would write them."""
        return np.array([float(f"{rate * horizon:.15g}") for rate in self.budget])

    def budgeted(self, inner: Policy, horizon: int, **options: Any) -> Budgeted:
        """`inner` under this problem's budgets and parity rules."""
        settings = {"parity": self.parity, **self.terms, **options}
        return Budgeted(inner, self.totals(horizon), horizon, **settings)

    def population(self) -> tuple[Floats, Floats, Ints]:
        """Mean rewards, mean costs and groups of equally likely requests."""
        n_arms, n_budgets = self.shape.n_arms, self.shape.n_budgets
        rows = min(self.samples, max(1024, _SURVEY_CELLS // (n_arms * (1 + n_budgets))))
        checks.fits_in_memory("requests × arms × budgets", rows, n_arms, 1 + n_budgets)
        rewards, costs = np.full((rows, n_arms), -np.inf), np.zeros((rows, n_arms, n_budgets))
        groups = np.zeros((rows, self.shape.n_rules), np.int64)
        world, request, random = self.world.fresh(), Request(self.shape), Random(0)
        world.start(request, random)
        points: Any = Halton(self.uniforms) if self.uniforms else random
        (survey if world.compiled else interpreted(survey))(
            world, request, points, rewards, costs, groups
        )
        return rewards, costs, groups

    @cached_property
    def optimum(self) -> Optimum:
        """The best static randomised policy's reward per round, and its prices."""
        rewards, costs, groups = self.population()
        best = optimum(rewards, costs, self.budget, self.parity, groups if self.parity else None)
        return Optimum(self.world.sign * best.reward, best.prices)
