"""Bounded rewards, compared through the divergence kl between two coins."""

import math
from typing import Final

import numpy as np

from almoner.compiled import Derived, Floats, kernel
from almoner.models.means import LogMeans, Means
from almoner.models.request import Request

# How far the level may grow before every bound is solved again.
_DRIFT = 1.01


@kernel(inline=True)
def negative_entropy(p: float) -> float:
    return p * math.log(p) + (1.0 - p) * math.log1p(-p) if 0.0 < p < 1.0 else 0.0


@kernel
def largest_rate(p: float, divergence: float) -> float:
    """The largest q with kl(p, q) ≤ divergence.

    Newton's method in u = −ln(1 − q), where kl is convex, and nearly straight as q nears 1.
    """
    if p >= 1.0 or divergence <= 0.0:
        return p
    target = divergence - negative_entropy(p)
    u = target / (1.0 - p)
    above = p + divergence + math.sqrt(divergence * (divergence + 2.0 * p * (1.0 - p)))
    if above < 1.0:
        u = min(u, -math.log1p(-above))
    for _ in range(30):
        q = -math.expm1(-u)
        step = ((1.0 - p) * u - p * math.log(q) - target) * q / (q - p)
        if not step > 1e-5 * (q - p):
            # Convergence is quadratic, so this last step leaves about 1e-10 of the radius.
            return q - step * (1.0 - q) if step > 0.0 else q
        u -= step
    return -math.expm1(-u)


class Coins(LogMeans):
    """Treats each arm as a coin with the same mean, on rewards moved to [0, 1]."""

    negative_entropies: Derived[Floats]

    def __init__(self, n_arms: int, lowest: float, highest: float) -> None:
        super().__init__(n_arms, lowest, highest)
        self.negative_entropies = np.zeros(n_arms)

    @kernel(inline=True)
    def summarise(self, arm: int) -> None:
        self.take_log(arm)
        self.negative_entropies[arm] = negative_entropy(self.rate(self.means[arm]))

    @kernel(inline=True)
    def divergence(self, arm: int, target: float) -> float:
        p, q = self.rate(self.means[arm]), self.rate(target)
        if q >= 1.0:
            return math.inf
        return float(self.negative_entropies[arm] - p * math.log(q) - (1 - p) * math.log(1 - q))


class DivergenceBounds(Means):
    """Each arm's largest q with n·kl(mean, q) ≤ ln t + c·ln ln t, on rewards moved to [0, 1].

    A bound is solved when its arm is played, and all are when the level has grown by 1%. In
    between, each follows its second-order expansion in the level, to within 1e-6 of the range.
    """

    c: Final[float]
    level: Derived[float]
    solved_at: float  # The level at which all bounds are expanded.
    bounds: Derived[Floats]
    slopes: Derived[Floats]
    bends: Derived[Floats]

    def __init__(self, n_arms: int, lowest: float, highest: float, c: float) -> None:
        super().__init__(n_arms, lowest, highest)
        self.c, self.bounds = c, np.full(n_arms, np.inf)
        self.slopes, self.bends = np.zeros((2, n_arms))

    @kernel(inline=True)
    def upper(self, arm: int) -> float:
        drift = self.level - self.solved_at
        return float(self.bounds[arm] + drift * (self.slopes[arm] + drift * self.bends[arm]))

    @kernel
    def update(self, request: Request, arm: int, reward: float) -> None:
        self.count(arm, reward)
        self._find_level()
        if self.level <= _DRIFT * self.solved_at:
            self.summarise(arm)
            return
        self.solved_at = self.level
        self.derive_arms()

    revise = Means.revise

    @kernel
    def derive(self) -> None:
        self._find_level()
        self.derive_arms()

    @kernel(inline=True)
    def _find_level(self) -> None:
        self.level = math.log(max(self.observations, 1))
        if self.c > 0.0 and self.level > 1.0:
            self.level += self.c * math.log(self.level)

    @kernel
    def summarise(self, arm: int) -> None:
        if self.untried(arm):
            self.bounds[arm], self.slopes[arm], self.bends[arm] = math.inf, 0.0, 0.0
            return
        count, span, p = self.counts[arm], self.highest - self.lowest, self.rate(self.means[arm])
        q = largest_rate(p, self.solved_at / count)
        slope = bend = 0.0
        if q > p:
            slope = q * (1.0 - q) / (q - p) / count
            bend = 0.5 * slope * ((1.0 - 2.0 * q) / count - slope) / (q - p)
        self.bounds[arm] = self.lowest + span * q
        self.slopes[arm], self.bends[arm] = span * slope, span * bend


class HorizonBounds(Means):
    """Each arm's largest q with n·kl(mean, q) ≤ max(0, ln(T/(K·n))).

    A bound moves only when its arm is played, or when the horizon T is passed and so doubles.
    """

    first_horizon: Final[int]
    horizon: Derived[int]
    bounds: Derived[Floats]

    def __init__(self, n_arms: int, lowest: float, highest: float, horizon: int) -> None:
        super().__init__(n_arms, lowest, highest)
        self.first_horizon, self.horizon, self.bounds = horizon, horizon, np.full(n_arms, np.inf)

    @kernel(inline=True)
    def upper(self, arm: int) -> float:
        return float(self.bounds[arm])

    @kernel
    def update(self, request: Request, arm: int, reward: float) -> None:
        self.count(arm, reward)
        if self.observations <= self.horizon:
            self.summarise(arm)
        else:
            self.derive()

    revise = Means.revise

    @kernel
    def derive(self) -> None:
        self.horizon = self.first_horizon
        while self.horizon < self.observations:
            self.horizon *= 2
        self.derive_arms()

    @kernel
    def summarise(self, arm: int) -> None:
        if self.untried(arm):
            self.bounds[arm] = math.inf
            return
        count = self.counts[arm]
        level = math.log(self.horizon / (len(self.counts) * count))
        q = largest_rate(self.rate(self.means[arm]), level / count)
        self.bounds[arm] = self.lowest + (self.highest - self.lowest) * q
