"""What a campaign's calls return."""

from datetime import datetime

from msgspec import Struct


class Decision(Struct, frozen=True, gc=False, eq=False):
    """`probability` is that with which `arm` was drawn, after masks, prices and the holdout.

    A `repeated` decision was made by an earlier call, and a `cancelled` one is no longer paid for.
    Two answers about one decision are equal, whatever those marks.
    """

    id: str
    arm: str
    probability: float
    holdout: bool
    repeated: bool = False
    cancelled: bool = False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Decision) and self._drawn() == other._drawn()

    def __hash__(self) -> int:
        return hash(self._drawn())

    def _drawn(self) -> tuple[str, str, float, bool]:
        return self.id, self.arm, self.probability, self.holdout


class Receipt(Struct, frozen=True):
    """What became of a table's rows. Among the `new` are the `late`, and the `unbilled`, which
    have a reward and still await a cost."""

    new: int
    late: int
    repeated: int
    blank: int
    unbilled: int = 0


class Standing(Struct, frozen=True):
    """How a decision stood from `at` on. `costs` are those reported; the rest are per budget."""

    at: datetime
    status: str
    reward: float | None
    costs: dict[str, float]
    spent: dict[str, float]
    held: dict[str, float]


class Change(Struct, frozen=True):
    """Settings that one `apply` changed, each as "budgets.cash: 500 to 800"."""

    at: datetime
    after_decisions: int
    settings: list[str]
