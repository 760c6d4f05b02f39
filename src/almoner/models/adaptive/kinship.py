"""What arms with like features of their own have in common."""

from typing import Final, Self

import numpy as np

from almoner.compiled import Floats, Ints, Part, Scratch, kernel
from almoner.compiled.arrays import add_scaled, copy, dot, fill
from almoner.models.adaptive.priors import Priors
from almoner.models.gaussians import Gaussians

_SWEEPS = 2


class Kinship(Part):
    """Arm a's effect is Σ u_af·Γ_f plus a part of its own, for its features u_a and a constant.

    Each Γ_f is fitted in turn to what the arms' data say once their own parts are integrated out.
    Block 0 is unused, so that every Γ_f has the prior of an effect.
    """

    traits: Final[Floats]  # Per arm and block.
    beliefs: Gaussians
    prior: Priors
    precision: Scratch
    pull: Scratch
    step: Scratch

    def __init__(self, traits: Floats, n_features: int, slots: int, noise: float) -> None:
        """With no columns in `traits`, this does nothing."""
        paid = np.arange(len(traits))[:, None] > 0
        self.traits = np.hstack([0 * paid, paid, traits * paid])[:, : bool(traits.size) * 10**6]
        blocks, size = self.traits.shape[1], n_features + slots
        self.prior = Priors(blocks, n_features, slots, noise)
        self.beliefs = Gaussians(blocks, np.full(size, np.inf))
        self.precision = np.zeros((size, size) if blocks else (0, 0))
        self.pull, self.step = np.zeros((2, size))

    def embed(self, old: Self, places: Ints) -> None:
        """If the arms are described otherwise now, the next fits find Γ again."""
        if self.traits.shape[1] == old.traits.shape[1] > 0:
            self.beliefs.embed(old.beliefs, places)
            self.prior.embed(old.prior, places)

    @kernel(inline=True)
    def applies(self) -> bool:
        return self.traits.shape[1] > 0

    @kernel
    def share(self, arm: int, effect: Floats) -> None:
        """Write the part of an arm's effect that its features explain."""
        fill(effect, 0.0)
        for block in range(1, self.traits.shape[1]):
            add_scaled(effect, self.traits[arm, block], self.beliefs.means[block], len(effect))

    @kernel
    def fit(self, messages: Floats, pulls: Floats, baseline: Floats, dispersion: float) -> None:
        """Each arm's data are a quadratic in the baseline, with its present share taken out.

        `pulls` are overwritten.
        """
        size, precision, pull = len(baseline), self.precision[: len(baseline)], self.pull
        for arm in range(1, len(pulls)):
            for i in range(size):
                for j in range(i):
                    messages[arm, j, i] = messages[arm, i, j]
            subtract_product(pulls[arm], 1.0, messages[arm], baseline)
        for turn in range(_SWEEPS * (self.traits.shape[1] - 1)):
            block = 1 + turn % (self.traits.shape[1] - 1)
            means, step = self.beliefs.means[block, :size], self.step[:size]
            fill(precision, 0.0)
            fill(pull, 0.0)
            for arm in range(1, len(pulls)):
                trait = self.traits[arm, block]
                add_scaled(pull, trait, pulls[arm], size)
                for i in range(size):
                    add_scaled(precision[i], trait * trait, messages[arm, i], size)
            subtract_product(pull, -1.0, precision, means)
            copy(means, step)
            self.prior.add(block, precision)
            self.beliefs.solve(block, precision, pull[:size])
            add_scaled(step, -1.0, means, size)
            for arm in range(1, len(pulls)):
                subtract_product(pulls[arm], -self.traits[arm, block], messages[arm], step)
        self.beliefs.widen(dispersion)


@kernel
def subtract_product(target: Floats, scale: float, matrix: Floats, vector: Floats) -> None:
    for i in range(len(vector)):
        target[i] -= scale * dot(matrix[i], vector, len(vector))
