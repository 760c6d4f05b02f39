"""Exploration that also tries again an arm that may have become better."""

import numpy as np

from almoner.compiled import Floats, Random, kernel
from almoner.compiled.arrays import sum_of
from almoner.exploration.fading import FadingDraw
from almoner.models.adaptive.model import Adaptive
from almoner.models.adaptive.revivals import JUMPS
from almoner.models.request import Request

# At most this share of draws has a revival.
_MOST = 0.5
# Finding one takes about this many rounds, so it is worth less once fewer remain.
_FINDING = 20_000.0
# A rise of the first arm is likely to be one of all, so its odds count this much against any.
_SHARED = 10.0
# This many outcomes on their way halve it.
_AWAITED = 8.0
# A draw above the first figure is pulled toward its mean, by up to the second, so that no hope
# outbids an arm that never fails.
_SURE, _SOBRIETY = 0.8, 0.35


class WatchfulDraw(FadingDraw):
    """`FadingDraw`, and in some draws one arm is taken to have risen, as its odds of that say.

    Arms with traits are drawn jointly: independent draws would hide the order of like arms.
    """

    chances: Floats  # Per arm and jump.
    total: float

    def __init__(self, n_arms: int, optimism: float, scale: float, horizon: float) -> None:
        super().__init__(n_arms, optimism, scale, horizon)
        self.chances = np.zeros((n_arms, len(JUMPS)))

    @kernel(inline=True)
    def score(  # type: ignore[override]
        self, model: Adaptive, request: Request, scores: Floats, random: Random
    ) -> None:
        if model.kinship.applies():
            model.kinship.draw(scores[: request.n_arms], random)
            for arm in range(request.n_arms):
                scores[arm] = self.draw(model, arm, 0.0, scores[arm])
        else:
            self.draw_all(model, request, scores, random)
        left = random.uniform() * max(self.total / _MOST, 1.0)
        if left < self.total:
            index = -1
            while left >= 0.0 and index + 1 < self.chances.size:
                index += 1
                left -= self.chances.flat[index]
            arm, unit = index // len(JUMPS), 1.0 if model.binary else 0.5 * model.deviation()
            scores[arm] = self.draw(model, arm, unit * JUMPS[index % len(JUMPS)], random.normal())
        for arm in range(request.n_arms if model.binary else 0):
            if scores[arm] > _SURE:
                share = _SOBRIETY * (scores[arm] - _SURE) / (1.0 - _SURE)
                scores[arm] += share * (model.expected(arm) - scores[arm])

    @kernel
    def note_choice(self, model: Adaptive, arm: int) -> None:  # type: ignore[override]
        if not self.count(model, arm):
            return
        revivals, self.total = model.revivals, 0.0
        worth = min(max(self.horizon - self.rounds, 0.0) / _FINDING, 1.0)
        # Where few can be helped, each trial is a larger share of all that is given.
        worth *= min(3.0 * (1.0 - self.chosen[0] / self.rounds), 1.0)
        against = 1.0 + _SHARED * sum_of(revivals.odds[0])
        for other in range(len(self.chances)):
            added, odds = revivals.added(other, model.latest.clock), revivals.odds[other]
            whole = against + sum_of(odds) + len(JUMPS) * added
            whole *= 1.0 + max(self.chosen[other] - model.heard(other), 0) / _AWAITED
            for jump in range(len(JUMPS)):
                self.chances[other, jump] = worth * (odds[jump] + added) / whole
                self.total += self.chances[other, jump]
