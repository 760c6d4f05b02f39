"""What a policy spends and earns in each group of a fairness rule."""

import math
from contextlib import suppress

import numpy as np

from almoner.offline.estimate.crossfit import CrossFit
from almoner.offline.estimate.estimators import Estimate, Floats, NoOverlap
from almoner.offline.groups import Rule, describe_rule


class ByGroup:
    """Each group is judged on its own rows. Where they are too few, it has no reward or lift."""

    def __init__(self, fit: CrossFit, index: int) -> None:
        self.fit, self.index, self.parity = fit, index, fit.state.policy.parity[index]
        self.groups = fit.groups[:, index]
        self.members = [np.flatnonzero(self.groups == g) for g in range(len(self.parity.shares))]
        self.evidence = [fit.earnings.among(rows) for rows in self.members]

    def describe(self, policy: Floats, tolerance: float, blind: Floats | None = None) -> Rule:
        """A policy that was learned from the log comes with `blind` spending on its terms."""
        fit, budget = self.fit, self.parity.budget
        planned = (policy * fit.costs[:, :, budget]).sum(axis=1)
        spent = self._totals(fit.spending[budget].terms(policy))
        rewards, lifts = np.full(len(spent), math.nan), list[Estimate | None]([None] * len(spent))
        fallback = fit.always(0)
        for group, (rows, evidence) in enumerate(zip(self.members, self.evidence, strict=True)):
            if not len(rows):
                continue
            with suppress(NoOverlap):
                rewards[group] = evidence.value(policy[rows]).terms.sum()
                lift = evidence.difference(policy[rows], fallback[rows])
                shared = 0.0
                if blind is not None and lift.terms.any():
                    shared = evidence.shared_variance(policy[rows], blind[rows])
                lifts[group] = lift.estimate(shared)
        # Each fold has a learned policy of its own, and their gaps would cancel if pooled.
        gaps = []
        for fold in [np.arange(len(policy))] if blind is None else fit.folds:
            totals = np.bincount(self.groups[fold], planned[fold], len(spent))
            gaps.append(
                np.abs(totals / self.parity.shares / len(fold) - planned[fold].mean()).max()
            )
        return describe_rule(
            fit.spec,
            self.index,
            tolerance,
            float(np.mean(gaps)) if max(gaps) > 1e-9 * planned.mean() else 0.0,
            arms=np.column_stack([self._totals(chances) for chances in policy.T]),
            spent=spent,
            rewards=rewards,
            lifts=lifts,
        )

    def _totals(self, values: Floats) -> Floats:
        return np.bincount(self.groups, values, len(self.members)).astype(np.float64)
