"""What the ledger's events add up to, by standing, arm, group and cohort."""

from collections.abc import Sequence
from typing import Final, Self

import numpy as np

from almoner.budget.rules.parity import NO_GROUP
from almoner.budget.totals import Sums
from almoner.campaign.features.misfits import Misfits
from almoner.campaign.file.reader import MAX_GROUPS
from almoner.campaign.ledger.events import STANDINGS
from almoner.campaign.ledger.settings import Settings
from almoner.campaign.lift.cohorts import Cohorts
from almoner.compiled import Floats, Ints, Part, kernel
from almoner.models.request import Shape


class Accounts(Part):
    """Nothing here depends on a price, a share or a cap, so it outlasts any change of those.

    A rule counts decisions from the version that gave it its present groups: a group cannot be
    behind for a time in which it was not known.
    """

    budgets: Final[Ints]  # Per rule.
    since: Final[Ints]  # Per rule: the first version that it counts.
    standings: Ints
    overruns: Ints  # Per budget.
    given: Ints  # Per arm.
    group_given: Ints  # Per arm and slot. A rule has a slot for each group that it could have.
    group_spent: Sums
    counted_people: Ints  # Per slot, since the rule began, like the next two.
    counted_spent: Sums
    counted_held: Sums
    misfits: Misfits
    cohorts: Cohorts

    def __init__(self, versions: Sequence[Settings], shape: Shape) -> None:
        spec, slots = versions[-1].declared, shape.n_rules * MAX_GROUPS
        budgets = [list(spec.budgets).index(rule.budget) for rule in spec.fairness]
        self.budgets = np.array(budgets, np.int64)
        self.since = np.array([_since(versions, i) for i in range(shape.n_rules)], np.int64)
        self.standings = np.zeros(len(STANDINGS), np.int64)
        self.overruns = np.zeros(shape.n_budgets, np.int64)
        self.given = np.zeros(shape.n_arms, np.int64)
        self.group_given = np.zeros((shape.n_arms, slots), np.int64)
        self.counted_people = np.zeros(slots, np.int64)
        self.group_spent, self.counted_spent, self.counted_held = (Sums(slots) for _ in range(3))
        self.misfits = Misfits(spec, versions[-1].version)
        self.cohorts = Cohorts(versions)

    def inherit(self, old: Self) -> None:
        super().inherit(old)
        for rule in np.flatnonzero(self.since[: len(old.since)] != old.since).tolist():
            slots = self.slots(rule, MAX_GROUPS)
            self.counted_people[slots] = 0
            for sums in self.counted_spent, self.counted_held:
                sums.high[slots] = sums.low[slots] = 0.0

    def slots(self, rule: int, n_groups: int) -> slice:
        return slice(rule * MAX_GROUPS, rule * MAX_GROUPS + n_groups)

    @kernel
    def post(
        self, version: int, arm: int, groups: Ints, people: int, money: Floats, sign: int
    ) -> None:
        """Add a decision's money, and `people` to its counts; with a sign of −1, undo that."""
        self.given[arm] += sign * people
        for rule in range(len(groups)):
            if groups[rule] == NO_GROUP:
                continue
            slot, budget = rule * MAX_GROUPS + groups[rule], self.budgets[rule]
            self.group_given[arm, slot] += sign * people
            self.group_spent.add(slot, sign * money[budget])
            if version >= self.since[rule]:
                self.counted_people[slot] += sign * people
                self.counted_spent.add(slot, sign * money[budget])
                self.counted_held.add(slot, sign * money[len(money) // 2 + budget])

    @kernel(inline=True)
    def drop_uncounted(self, version: int, groups: Ints) -> None:
        for rule in range(len(groups)):
            if version < self.since[rule]:
                groups[rule] = NO_GROUP


def _since(versions: Sequence[Settings], rule: int) -> int:
    sizes = [
        [len(r.shares) for r in settings.declared.fairness][rule:][:1] for settings in versions
    ]
    return versions[sizes.index(sizes[-1])].version
