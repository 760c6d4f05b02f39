"""Exploration that is worth what later decisions can gain from it."""

import math
from typing import Final

import numpy as np

from almoner.compiled import Floats, Ints, Random, kernel
from almoner.exploration.exploration import Exploration
from almoner.models.hierarchy import Hierarchy
from almoner.models.request import Request

_REFRESH = 16
_WORTH = 0.18
_PRIOR_COUNT = 10


class FadingDraw(Exploration):
    """link(centre + multiplier·(optimism + scale·z)·spread), for a standard normal z.

    An arm with n outcomes has the multiplier √ln(1 + 0.18·R/(√(K − 1)·(n + 10))), where R is the
    number of decisions for arms other than the first that are still expected. As with the
    finite-horizon Gittins index, a neglected arm is pressed hard, and nothing is explored near the
    end. Optimism does most of the work, since contexts vary; the draw mixes arms that tie.
    Outcomes on their way lower an arm's multiplier, so that one batch tries many arms.
    """

    optimism: Final[float]
    scale: Final[float]
    horizon: Final[float]  # If infinite, as many rounds are expected again as have passed.
    rounds: int
    chosen: Ints
    multipliers: Floats

    def __init__(self, n_arms: int, optimism: float, scale: float, horizon: float) -> None:
        self.optimism, self.scale, self.horizon = optimism, scale, horizon
        self.chosen, self.multipliers = np.zeros(n_arms, np.int64), np.ones(n_arms)

    @kernel(inline=True)
    def score(  # type: ignore[override]
        self, model: Hierarchy, request: Request, scores: Floats, random: Random
    ) -> None:
        self.draw_all(model, request, scores, random)

    @kernel(inline=True)
    def draw_all(self, model: Hierarchy, request: Request, scores: Floats, random: Random) -> None:
        for arm in range(request.n_arms):
            scores[arm] = self.draw(model, arm, 0.0, random.normal())

    @kernel(inline=True)
    def draw(self, model: Hierarchy, arm: int, jump: float, z: float) -> float:
        width = self.multipliers[arm] * (self.optimism + self.scale * z)
        return model.link(model.centre[arm] + jump + width * model.spread[arm])

    @kernel(inline=True)
    def note_choice(self, model: Hierarchy, arm: int) -> None:  # type: ignore[override]
        self.count(model, arm)

    @kernel
    def count(self, model: Hierarchy, arm: int) -> bool:
        """Returns whether the multipliers were due to be worked out again."""
        self.rounds += 1
        self.chosen[arm] += 1
        if self.rounds % _REFRESH != 1:
            return False
        left = self.horizon - self.rounds if self.horizon < math.inf else self.rounds
        share = (self.rounds - self.chosen[0] + 1) / (self.rounds + 1)
        ahead = _WORTH * share * max(left, 0.02 * self.rounds)
        ahead /= math.sqrt(max(len(self.multipliers) - 1, 1))
        for other in range(len(self.multipliers)):
            known = model.known(other) + _PRIOR_COUNT
            asked = known + max(self.chosen[other] - model.heard(other), 0)
            self.multipliers[other] = (known / asked) ** 0.75 * math.sqrt(
                math.log(1.0 + ahead / known)
            )
        return True
