"""Score each arm by the best that its mean could plausibly be."""

import math
from typing import Final

from almoner.compiled import Floats, Random, kernel
from almoner.compiled.arrays import dot
from almoner.exploration.exploration import Exploration
from almoner.models.design import LogisticWithDesign
from almoner.models.model import Model
from almoner.models.regression import Regression
from almoner.models.request import Request


class Optimism(Exploration):
    """link(centre + β·spread), with β = width·√ln(1 + 4·t·v/D).

    Here v is the arm's squared spread in units of the noise, and D counts all coefficients. Even
    play would leave v ≈ D/t, so as in MOSS, β is small for an arm that has had its share of the t
    outcomes and grows without bound for one that has not. The width is calibrated, not proven.
    """

    width: Final[float]

    def __init__(self, width: float) -> None:
        self.width = width

    @kernel(inline=True)
    def score(  # type: ignore[override]
        self, model: Regression, request: Request, scores: Floats, random: Random
    ) -> None:
        centre, spread, neglect = model.centre, model.spread, self._neglect(model)
        for arm in range(request.n_arms):
            radius = 0.0
            if spread[arm] > 0.0:
                radius = self.width * math.sqrt(math.log(1.0 + neglect * spread[arm] ** 2))
            scores[arm] = model.link(centre[arm] + radius * spread[arm])

    @kernel(inline=True)
    def predict_for_best(self, model: Regression, request: Request) -> None:  # type: ignore[override]
        """Skip the spread of any arm that would lose even with the largest that it could have."""
        if model.shared or request.restricted or request.valued:
            model.predict(request)
            return
        model.find_centres(request)
        centre, ceilings, x = model.centre, model.beliefs.ceilings, request.x[0]
        top, ceiling, rivals = -math.inf, 0.0, 0
        for arm in range(request.n_arms):
            top = centre[arm] if centre[arm] > top else top
            ceiling = ceilings[arm] if ceilings[arm] > ceiling else ceiling
        most = model.noise**2 * ceiling * dot(x, x, len(x))
        # The tangent at 15 lies above ln(1 + u) everywhere, and is quicker.
        level = math.log(16.0) + (self._neglect(model) * most - 15.0) / 16.0
        least = top - self.width * math.sqrt(level * most)
        for arm in range(request.n_arms):
            rivals += not centre[arm] < least
        for arm in range(request.n_arms):
            model.spread[arm] = 0.0
            if rivals > 1 and not centre[arm] < least:
                model.find_spread(request, arm)

    @kernel(inline=True)
    def _neglect(self, model: Regression) -> float:
        return 4.0 * (model.observations + 1) / model.beliefs.means.size / model.noise**2


class DesignBonus(Exploration):
    """σ(φᵀθ̂) + bonus·(1 + ln t)·‖φ‖ in the G⁻¹ norm, after `warmup` uniform rounds."""

    bonus: Final[float]
    warmup: Final[int]

    def __init__(self, bonus: float, warmup: int) -> None:
        self.bonus, self.warmup = bonus, warmup

    @kernel(inline=True)
    def warming_up(self, model: Model) -> bool:
        return model.observations < self.warmup

    @kernel
    def score(  # type: ignore[override]
        self, model: LogisticWithDesign, request: Request, scores: Floats, random: Random
    ) -> None:
        radius = self.bonus * (1.0 + math.log(model.observations + 1.0))
        for arm in range(request.n_arms):
            if self.warming_up(model):
                scores[arm] = 1e6 * random.uniform()  # So large that prices do not count.
            else:
                novelty = model.design.variance(model.block(arm), request.x[request.features(arm)])
                scores[arm] = model.expected(arm) + radius * math.sqrt(novelty)
