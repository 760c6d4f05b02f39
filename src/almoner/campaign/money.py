"""What one decision has spent and holds, worked out from its ticket alone."""

from almoner.campaign.features.records import Records
from almoner.campaign.file.spec import Cost, Spec
from almoner.campaign.ledger.events import CANCELLED, DECIDED, EXPIRED, WITHDRAWN, Ticket


class Tariff:
    """Summed over all decisions, `amounts` equals the totals that the guard keeps."""

    def __init__(self, spec: Spec) -> None:
        records = Records(spec)
        self._columns = {
            name: len(records.numbers) + i for i, name in enumerate(records.cost_fields)
        }
        free = Cost(amount=0.0)
        self._costs = [[arm.cost.get(b, free) for b in spec.budgets] for arm in spec.arms.values()]

    def amounts(self, ticket: Ticket) -> tuple[list[float], list[float]]:
        """Spent and held, per budget."""
        costs = self._costs[ticket.arm]
        spent, held = [0.0] * len(costs), [0.0] * len(costs)
        for budget, cost in enumerate(() if ticket.kind in (CANCELLED, WITHDRAWN) else costs):
            most = cost.declared or 0.0
            if cost.field is not None:
                spent[budget] = memoryview(ticket.row).cast("d")[self._columns[cost.field]]
            elif ticket.kind == EXPIRED or (cost.max is None and cost.paid is None):
                spent[budget] = most
            elif ticket.kind == DECIDED:
                held[budget] = most
            elif cost.paid is not None:
                spent[budget] = most if ticket.reward == 1 else 0.0
            elif ticket.costs is not None and most > 0:
                spent[budget] = memoryview(ticket.costs).cast("d")[budget]
        return spent, held
