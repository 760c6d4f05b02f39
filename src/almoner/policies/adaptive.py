"""The policy that campaigns use unless their file names another."""

import math

from numpy.typing import ArrayLike

from almoner import checks
from almoner.exploration.watchful import WatchfulDraw
from almoner.models.adaptive.model import Adaptive
from almoner.policies.bounded import check_range
from almoner.policies.policy import Policy, context_shape

_MOST_ARMS, _MOST_TRAITS = 10_000, 64


class AdaptiveThompson(Policy):
    """`EffectThompson` on a model that takes on curves, interactions and neighbours as far as the
    data justify, and forgets as fast as the baseline and each effect are seen to move.

    x must start with a constant 1. Rewards are 0 or 1, or numbers whose usual span is
    `reward_range`. `arm_features` has a row for each arm, in about [−1, 1], by which like arms
    learn from one another. Given the `horizon`, exploration fades toward its end. Its regret is
    measured, not proven.
    """

    def __init__(
        self,
        n_arms: int,
        n_features: int,
        *,
        reward_range: ArrayLike | None = None,
        arm_features: ArrayLike | None = None,
        horizon: int | None = None,
        optimism: float = 0.85,
        scale: float = 0.45,
        seed: int | None = None,
    ) -> None:
        shape = context_shape(checks.whole("n_arms", n_arms, 1, _MOST_ARMS), n_features)
        usual, traits = None if reward_range is None else check_range(reward_range), None
        if arm_features is not None:
            traits = checks.array("arm_features", arm_features, (shape.n_arms, None), -100, 100)
            checks.whole("the columns of arm_features", traits.shape[1], 0, _MOST_TRAITS)
        exploration = WatchfulDraw(
            shape.n_arms,
            checks.number("optimism", optimism),
            # Like arms tie often, and wide draws would hide their real order.
            checks.number("scale", scale) * (1.0 if traits is None else 0.5),
            math.inf if horizon is None else checks.whole("horizon", horizon),
        )
        super().__init__(shape, Adaptive(shape, usual, traits), exploration, seed)
