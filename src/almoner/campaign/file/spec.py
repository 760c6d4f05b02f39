"""A campaign as its file describes it. `almoner.campaign.file.read_spec` builds and checks one.

The types are shaped like the file, so `msgspec.to_builtins(spec)` can be stored and read again.
The order of arms, features and budgets has meaning, though `==` does not compare it.
"""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from almoner.campaign.file.log import LogColumns

DEFAULT_POLICY = "AdaptiveThompson"

# The model gets at most this many columns for one vector.
VECTOR_COLUMNS = 128

Better = Literal["higher", "lower"]


class Reward(Struct, frozen=True, kw_only=True):
    """A decision's outcome: 0 or 1, or a number whose usual span is `range`.

    `value`, a field of the request or a number, multiplies it.
    """

    field: str = "reward"
    kind: Literal["binary", "number"]
    range: tuple[float, float] | None = None
    value: str | float | None = None
    better: Better = "higher"


class Feature(Struct, frozen=True, kw_only=True):
    """A field that the model sees: a number with its usual `range`, one of `levels`, or a vector
    of `size` numbers."""

    range: tuple[float, float] | None = None
    levels: tuple[str, ...] | None = None
    size: int | None = None

    @property
    def width(self) -> int:
        """How many columns the model gets for it."""
        return len(self.levels) if self.levels else min(self.size or 1, VECTOR_COLUMNS)


class Cost(Struct, frozen=True, kw_only=True):
    """What an arm takes from one budget.

    One of: a fixed `amount`; an `amount` that is `paid` on success; the request's `field`;
    or at most `max`, known with the outcome and found in files under `reported`.
    """

    amount: float | None = None
    field: str | None = None
    paid: Literal["on_success"] | None = None
    max: float | None = None
    reported: str | None = None

    @property
    def declared(self) -> float | None:
        """The most that one decision can cost, or None if each request says."""
        return self.max if self.amount is None else self.amount


class Arm(Struct, frozen=True, kw_only=True):
    """An option, with its cost to each budget that it draws on. A retired one is not given."""

    cost: dict[str, Cost] = {}
    retired: bool = False
    features: dict[str, bool | float | str] = {}
    value: str | float | None = None  # In place of the reward's.

    @property
    def free(self) -> bool:
        return all(cost.declared == 0 for cost in self.cost.values())


class Fairness(Struct, frozen=True, kw_only=True):
    """Spend per head in each group stays within `tolerance` of spend per head overall."""

    budget: str
    by: str
    shares: dict[str, float]
    tolerance: float | None = None


class Wait(Struct, frozen=True, kw_only=True):
    """A decision that has had no outcome for this long is given `reward`."""

    days: float = 0.0
    hours: float = 0.0
    minutes: float = 0.0
    seconds: float = 0.0
    reward: float

    @property
    def duration(self) -> float:
        """In seconds."""
        return ((self.days * 24 + self.hours) * 60 + self.minutes) * 60 + self.seconds


class Spec(Struct, frozen=True, kw_only=True):
    """A whole campaign. The first arm is the fallback."""

    horizon: int
    seed: int | None = 0
    id: str | None = None
    unit: str | None = None
    holdout: float = 0.0
    end: datetime | None = None
    wait: Wait | None = None
    reward: Reward
    features: dict[str, Feature] = {}
    budgets: dict[str, float] = {}
    arms: dict[str, Arm]
    fairness: tuple[Fairness, ...] = ()
    log: LogColumns | None = None
    policy: dict[str, Any] | None = None

    @property
    def fallback(self) -> Arm:
        return next(iter(self.arms.values()))

    @property
    def values(self) -> dict[str, str | float]:
        """By arm: the field or the number that multiplies its outcome."""
        common = 1.0 if self.reward.value is None else self.reward.value
        return {name: common if a.value is None else a.value for name, a in self.arms.items()}

    @property
    def valued(self) -> bool:
        return any(value != 1 for value in self.values.values())


def direction(better: Better) -> int:
    """The sign that turns a change of reward into an improvement."""
    return 1 if better == "higher" else -1
