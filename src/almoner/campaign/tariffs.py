"""What each arm cost, and what its outcome was worth, under each version of the settings."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from almoner.budget.settlement import AT_ONCE, ON_SUCCESS, WHEN_BILLED, settle
from almoner.campaign.features.records import Records
from almoner.campaign.file.spec import Cost
from almoner.campaign.ledger.events import Ticket
from almoner.campaign.ledger.settings import Settings
from almoner.compiled import Floats, Ints, Part, kernel
from almoner.models.request import Request


class Tariffs(Part):
    """A decision is settled at the prices of its own version, whatever they have become since."""

    transient: ClassVar[bool] = True

    first: int  # The first version here.
    due: Ints  # Per version, arm and budget: when the cost falls due.
    amounts: Floats  # 0 where each request says.
    size_columns: Ints  # Where that version's rows say so for a cost that is paid later, or −1.
    values: Floats  # Per version and arm; NaN where each request says.

    def __init__(self, versions: Sequence[Settings]) -> None:
        latest, self.first = versions[-1].declared, versions[0].version
        self.amounts = np.zeros((len(versions), len(latest.arms), len(latest.budgets)))
        self.due = np.full(self.amounts.shape, AT_ONCE)
        self.size_columns = np.full(self.amounts.shape, -1)
        self.values = np.ones(self.amounts.shape[:2])
        # By arm and budget: the column in which files report a bill.
        self.bill_columns: dict[tuple[int, int], str] = {}
        budgets = {name: index for index, name in enumerate(latest.budgets)}
        for version, settings in enumerate(versions):
            columns = Records(settings.declared).columns
            for arm, value in enumerate(settings.declared.values.values()):
                self.values[version, arm] = math.nan if isinstance(value, str) else value
            for arm, terms in enumerate(settings.declared.arms.values()):
                for name, cost in terms.cost.items():
                    where = version, arm, budgets[name]
                    self.due[where], self.amounts[where] = _due(cost), cost.declared or 0.0
                    if cost.later and cost.source and not terms.retired:
                        self.size_columns[where] = columns.index(("cost", cost.source))
                    if cost.max is not None:
                        self.bill_columns[where[1:]] = cost.reported or name
        self.any_sized = bool((self.size_columns >= 0).any())

    def sizes(self, ticket: Ticket) -> bytes:
        """Per budget, packed: the amount that came with the request for a later cost, or 0."""
        columns = self.size_columns[ticket.version - self.first, ticket.arm].tolist()
        return b"".join(ticket.row[8 * c : 8 * c + 8] if c >= 0 else bytes(8) for c in columns)

    def lookup(self, versions: Ints, arms: Ints) -> tuple[Ints, Floats]:
        """For each of some decisions, per budget: when its cost falls due, and its amount."""
        return self.due[versions - self.first, arms], self.amounts[versions - self.first, arms]

    @kernel(inline=True)
    def sized(self, version: int, arm: int, budget: int) -> bool:
        return bool(self.size_columns[version - self.first, arm, budget] >= 0)

    @kernel(inline=True)
    def price(
        self,
        version: int,
        arm: int,
        budget: int,
        paid: float,
        reward: float,
        bill: float,
        ended: bool,
    ) -> tuple[float, float]:
        """Spent and held. `paid` is what the decision cost at once, or the size it came with."""
        due = self.due[version - self.first, arm, budget]
        own = due == AT_ONCE or self.sized(version, arm, budget)
        amount = paid if own else self.amounts[version - self.first, arm, budget]
        return settle(due, amount, reward, bill, ended)

    @kernel(inline=True)
    def value(self, version: int, arm: int, request: Request) -> float:
        """What multiplies a decision's outcome."""
        fixed = self.values[version - self.first, arm]
        return float(request.values[arm] if math.isnan(fixed) else fixed)

    @kernel(inline=True)
    def overruns(
        self,
        version: int,
        arm: int,
        budget: int,
        size: float,
        spent: float,
        was_spent: float,
        room: float,
    ) -> int:
        """The change in the count of payments that there was no `room` for."""
        due = self.due[version - self.first, arm, budget]
        most = self.amounts[version - self.first, arm, budget] + size
        if due == WHEN_BILLED:
            return int(spent > most) - int(was_spent > most)
        return int(due == ON_SUCCESS and spent > room)

    @kernel(long=True)
    def price_all(
        self, arms: Ints, known: Floats, rewards: Floats, bills: Floats, spent: Floats
    ) -> None:
        """What finished decisions cost at today's prices, given the costs `known` at once."""
        version = self.first + len(self.due) - 1
        for i in range(len(arms)):
            for j in range(spent.shape[1] if arms[i] >= 0 else 0):
                paid, bill = known[i, j], bills[i, j]
                spent[i, j] = self.price(version, arms[i], j, paid, rewards[i], bill, True)[0]


def _due(cost: Cost) -> int:
    return WHEN_BILLED if cost.max is not None else ON_SUCCESS if cost.paid else AT_ONCE
