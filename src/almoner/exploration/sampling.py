"""Score each arm by a random draw."""

from typing import Final

from almoner.compiled import Floats, Random, kernel
from almoner.exploration.exploration import Exploration
from almoner.models.model import Model
from almoner.models.request import Request


class PosteriorDraw(Exploration):
    """Thompson sampling: a draw from the model's normal beliefs, their spread times `scale`."""

    scale: Final[float]

    def __init__(self, scale: float) -> None:
        self.scale = scale

    @kernel(inline=True)
    def score(self, model: Model, request: Request, scores: Floats, random: Random) -> None:
        model.sample(request, self.scale, scores, random)


class UniformDraw(Exploration):
    """Scores that owe nothing to the outcomes."""

    @kernel(inline=True)
    def heeds_values(self) -> bool:
        return False

    @kernel(inline=True)
    def score(self, model: Model, request: Request, scores: Floats, random: Random) -> None:
        for arm in range(request.n_arms):
            scores[arm] = random.uniform()
