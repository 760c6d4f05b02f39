"""Score each arm by its estimated mean, and explore in the pick."""

import math
from typing import Final

from almoner.compiled import Floats, Random, kernel
from almoner.exploration.exploration import Exploration, best_arm
from almoner.models.model import Model
from almoner.models.request import Request


class Greedy(Exploration):
    @kernel(inline=True)
    def score(self, model: Model, request: Request, scores: Floats, random: Random) -> None:
        for arm in range(request.n_arms):
            scores[arm] = math.inf if model.untried(arm) else model.expected(arm)


class Epsilon(Greedy):
    """With probability ε any open arm, else the best."""

    epsilon: Final[float]

    def __init__(self, epsilon: float) -> None:
        self.epsilon = epsilon

    @kernel(inline=True)
    def pick(self, model: Model, scores: Floats, random: Random) -> int:
        if random.uniform() < self.epsilon:
            for arm in range(len(scores)):
                scores[arm] = 0.0 if scores[arm] > -math.inf else -math.inf
        return best_arm(scores, random)


class InverseGap(Greedy):
    """Each of K open arms but the best has probability 1/(K + γ·gap), with γ = rate·√(K·t)."""

    rate: Final[float]

    def __init__(self, rate: float) -> None:
        self.rate = rate

    @kernel(inline=True)
    def pick(self, model: Model, scores: Floats, random: Random) -> int:
        best, count = best_arm(scores, random), 0
        if scores[best] == math.inf:
            return best
        for arm in range(len(scores)):
            count += scores[arm] > -math.inf
        gamma, left = self.rate * math.sqrt(count * (model.observations + 1.0)), random.uniform()
        for arm in range(len(scores)):
            if arm != best:
                left -= 1.0 / (count + gamma * (scores[best] - scores[arm]))
                if left < 0.0:
                    return arm
        return best
