"""A logistic fit that also measures how novel each arm's features are."""

import numpy as np

from almoner.compiled import kernel
from almoner.models.gaussians import Gaussians
from almoner.models.logistic import Logistic
from almoner.models.request import Request, Shape


class LogisticWithDesign(Logistic):
    """Keeps G = λI + Σ φφᵀ beside the fit, for bonuses that ignore the link's slope."""

    design: Gaussians

    def __init__(self, shape: Shape, ridge: float) -> None:
        super().__init__(shape, ridge)
        self.design = Gaussians(len(self.counts), np.full(shape.n_features, ridge))

    @kernel
    def update(self, request: Request, arm: int, reward: float) -> None:
        self.learn(request, arm, reward)
        self.design.variance(self.block(arm), request.x[request.features(arm)])
        self.design.absorb(self.block(arm), 1.0, 0.0)

    revise = Logistic.revise
