"""A run of the lottery on a log."""

from typing import TYPE_CHECKING

import numpy as np

from almoner.offline.estimate.estimators import Floats, Ints
from almoner.offline.estimate.lottery import arm_means, held_out_means, lottery, sizes
from almoner.offline.logs.log import Log
from almoner.offline.logs.units import split
from almoner.offline.openings import open_arms

if TYPE_CHECKING:
    from almoner.campaign.state import State


class LotteryRuns:
    """Each arm has a fixed number of places in each group, so a run takes that many of its rows."""

    def __init__(
        self, state: "State", log: Log, totals: Floats, random: np.random.Generator
    ) -> None:
        self.log, self.horizon, self.totals = log, state.spec.planned, totals
        budgets, offered = self.totals / self.horizon, state.encoder.offered
        folds, arms = split(log.units, random), np.maximum(log.arms, 0)
        open, cells = open_arms(state, log.rows), np.zeros(len(log), np.int64)
        policy = lottery(state, open, folds, held_out_means(log, folds, len(offered)), budgets)
        costs = arm_means(log, np.arange(len(log)), len(offered)).costs
        self.cheapest = sizes(costs, budgets, np.asarray(open.all(axis=0))).argmin()
        for groups in np.hstack([log.groups, open]).T.astype(np.int64):
            if np.ptp(groups):
                cells = np.unique(cells * (groups.max() + 1) + groups, return_inverse=True)[1]
        self.queues = cells * len(offered) + arms
        self.shares = np.column_stack([np.bincount(cells, of) for of in policy.T]).ravel() / len(
            log
        )
        # A row may take a place only so far as the lottery of its own fold gives its arm.
        own, most = policy[np.arange(len(log)), arms] * (log.arms >= 0), np.zeros(len(self.shares))
        np.maximum.at(most, self.queues, own)
        self.eligible = own / np.maximum(most[self.queues], 1e-12)

    def run(self, order: Ints, random: np.random.Generator) -> Ints:
        """The rows that it matches among `order`; too few only if they or the money run out."""
        rows = order[random.random(len(order)) < self.eligible[order]]
        rows = rows[np.argsort(self.queues[rows], kind="stable")]
        queues = self.queues[rows]
        places = np.arange(len(rows)) - np.searchsorted(queues, queues)
        turns = (places + random.random(len(self.shares))[queues]) / self.shares[queues]
        chosen = rows[np.argsort(turns)[: self.horizon]]
        spare = order[self.log.arms[order] == self.cheapest]
        return self._within_caps(chosen, spare[~np.isin(spare, chosen)])

    def _within_caps(self, chosen: Ints, spare: Ints) -> Ints:
        """Once the money is gone, the last to win a dearer arm get the cheapest."""
        costs, caps = self.log.costs, self.totals * (1 + 1e-12)
        dear = np.flatnonzero(self.log.arms[chosen] != self.cheapest)[::-1][: len(spare)]
        saved = (costs[chosen[dear]] - costs[spare[: len(dear)]]).cumsum(axis=0)
        spent = costs[chosen].sum(axis=0)
        over = (np.vstack([spent, spent - saved]) > caps).any(axis=1)
        swapped = len(dear) if over.all() else int(over.argmin())
        chosen[dear[:swapped]] = spare[:swapped]
        # Summed in extended precision, or rounding could turn away the last that the cap allows.
        paid = costs[chosen].cumsum(axis=0, dtype=np.longdouble)
        return chosen[: max(int((paid <= caps).all(axis=1).sum()), 1)]
