"""Posterior beliefs about arms without a context."""

import math
from typing import Final

import numpy as np

from almoner.compiled import Floats, Random, kernel
from almoner.models.means import Means
from almoner.models.request import Request


class BetaPosterior(Means):
    """Beta(1 + successes, 1 + failures), drawn as a ratio of gamma variables."""

    # Per arm, for failures and then successes: d = shape − 1/3 and c = 1/√(9d).
    gammas: Floats

    def __init__(self, n_arms: int) -> None:
        super().__init__(n_arms, binary=True)
        self.gammas = np.tile([2 / 3, 6**-0.5], (n_arms, 2, 1))

    @kernel(inline=True)
    def update(self, request: Request, arm: int, reward: float) -> None:
        self.count(arm, reward)
        self._tally(arm, reward, 1.0)

    revise = Means.revise

    @kernel
    def exchange(self, arm: int, learned: float, reward: float) -> bool:
        if not self.accepts(learned) or self.gammas[arm, int(learned), 0] < 1.0:
            return False
        self._tally(arm, learned, -1.0)
        self._tally(arm, reward, 1.0)
        return True

    @kernel(inline=True)
    def _tally(self, arm: int, reward: float, count: float) -> None:
        side = self.gammas[arm, int(reward)]
        side[0] += count
        side[1] = 1.0 / math.sqrt(9.0 * side[0])

    @kernel(inline=True)
    def sample(self, request: Request, scale: float, draws: Floats, random: Random) -> None:
        gammas = self.gammas
        for arm in range(len(gammas)):
            against = random.gamma_from(gammas[arm, 0, 0], gammas[arm, 0, 1])
            towards = random.gamma_from(gammas[arm, 1, 0], gammas[arm, 1, 1])
            draws[arm] = towards / (towards + against)


class NormalPosterior(Means):
    """N(mean, noise²/n), from a flat prior."""

    noise: Final[float]

    def __init__(self, n_arms: int, noise: float) -> None:
        super().__init__(n_arms)
        self.noise = noise

    @kernel(inline=True)
    def sample(self, request: Request, scale: float, draws: Floats, random: Random) -> None:
        means, errors, noise = self.means, self.errors, scale * self.noise
        for arm in range(len(means)):
            drawn = means[arm] + noise * errors[arm] * random.normal()
            draws[arm] = math.inf if self.untried(arm) else drawn


class StudentPosterior(Means):
    """Student's t with n − 2 degrees of freedom, from a flat prior on the mean and the deviation.

    It needs four rewards that are not all equal. Normal rewards never tie, but rounded ones do, so
    an arm that has shown no spread is tried √t times rather than trusted.
    """

    @kernel(inline=True)
    def sample(self, request: Request, scale: float, draws: Floats, random: Random) -> None:
        for arm in range(len(self.means)):
            count, deviations = self.counts[arm], self.deviations[arm]
            if count < 4.0 or (deviations == 0.0 and count * count < self.observations):
                draws[arm] = math.inf
            else:
                variance = deviations / (2.0 * random.gamma(0.5 * count - 1.0))
                draws[arm] = self.means[arm] + scale * math.sqrt(variance / count) * random.normal()
