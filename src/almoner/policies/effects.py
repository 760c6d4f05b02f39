"""Straight lines for a baseline and each arm's effect."""

import math

from numpy.typing import ArrayLike

from almoner import checks
from almoner.exploration.fading import FadingDraw
from almoner.models.effects import Effects
from almoner.policies.bounded import check_range
from almoner.policies.policy import Policy, context_shape


class EffectThompson(Policy):
    """Optimistic Thompson sampling on each arm's effect over the first, with a shared baseline.

    x must start with a constant 1, and its other entries should lie in about [−1, 1]. Rewards are
    0 or 1, or numbers whose usual span is `reward_range`. Given the `horizon`, exploration fades
    toward its end. Its regret is measured, not proven.
    """

    def __init__(
        self,
        n_arms: int,
        n_features: int,
        *,
        reward_range: ArrayLike | None = None,
        horizon: int | None = None,
        optimism: float = 0.85,
        scale: float = 0.45,
        seed: int | None = None,
    ) -> None:
        shape = context_shape(checks.whole("n_arms", n_arms, 1, checks.MAX_ARMS), n_features)
        usual = None if reward_range is None else check_range(reward_range)
        exploration = FadingDraw(
            shape.n_arms,
            checks.number("optimism", optimism),
            checks.number("scale", scale),
            math.inf if horizon is None else checks.whole("horizon", horizon),
        )
        super().__init__(shape, Effects(shape, usual), exploration, seed)
