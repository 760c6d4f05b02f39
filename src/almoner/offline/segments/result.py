"""Who gets what, as rules that can be read, stored and applied."""

import msgspec
import numpy as np
import polars as pl
from msgspec import Struct
from numpy.typing import NDArray

from almoner.campaign.features.keys import NO_OR_YES
from almoner.campaign.file.spec import Better
from almoner.compiled import Ints
from almoner.offline.estimate.estimators import Estimate
from almoner.offline.logs.log import Reading
from almoner.offline.openings import or_fallback
from almoner.offline.segments.conditions import Condition
from almoner.offline.segments.search import first_match
from almoner.offline.segments.split import Split
from almoner.tables.read import read_table
from almoner.tables.table import Table


class PassedOver(Struct, frozen=True):
    """The arm that came nearest to being given, and the lift that it would have."""

    arm: str
    lift: Estimate


class Segment(Struct, frozen=True):
    """The people who meet all of `conditions` and no earlier rule. `who` says so in words.

    `arms` holds the chance of each arm that they get. `spend` and `lift` are per head. The lift is
    the change in reward from giving them all the fallback, and is None where the rows cannot show
    it. A rule that gives only the fallback has a lift of 0, and may have an arm `passed_over`.
    """

    who: str
    conditions: list[Condition]
    share: float
    arms: dict[str, float]
    spend: dict[str, float]
    lift: Estimate | None
    passed_over: PassedOver | None


class Neglected(Struct, frozen=True):
    """A group of which almost nobody gets more than the fallback.

    It is left out `by` the "rules", the "full" policy or both. `treated` is the share who get more
    under each, and `rest_treated` that of everyone else. `rule` is its index, if it is a rule.
    """

    who: str
    share: float
    by: list[str]
    treated: dict[str, float]
    rest_treated: dict[str, float]
    rule: int | None = None


class Segments(Struct, frozen=True):
    """The first of the `rules` that someone meets applies. The last has no conditions.

    `kept` is the share of the full policy's gain over the lottery that the model expects the rules
    to keep, or None if it expects no such gain. `lift` is measured, on the `judged_rows` that had
    no part in choosing the rules: over the "fallback", the "lottery" and the "full" policy, as far
    as those rows can show each. `spent` and `budgets` are totals over the horizon.
    """

    rules: list[Segment]
    kept: float | None
    lift: dict[str, Estimate]
    neglected: list[Neglected]
    lottery: dict[str, float]
    spent: dict[str, float]
    budgets: dict[str, float]
    horizon: int
    arms: list[str]
    only_if: dict[str, str]  # By arm: the field without which someone gets the fallback instead.
    reward_field: str
    rate: bool  # Whether the reward is a share of people.
    better: Better
    judged_rows: int
    log: Reading | None
    warnings: list[str]
    split: Split | None  # Lets `evaluate` keep to the judged rows, if it is given the same log.

    def __repr__(self) -> str:
        from almoner.report.segments import segments_text

        return "\n".join(segments_text(self))

    def to_json(self) -> str:
        """`msgspec.json.decode(text, type=Segments)` reads it back."""
        return msgspec.json.encode(self).decode()

    def rules_for(self, table: object) -> Ints:
        """The index of the rule that applies to each row of a file, frame or table."""
        rows = self._read(table)
        masks = [
            np.all([condition.holds(rows) for condition in rule.conditions], axis=0)
            for rule in self.rules[:-1]
        ]
        return first_match(masks, len(rows))

    def arms_for(self, table: object) -> NDArray[np.str_] | pl.DataFrame:
        """Each row's arm by name or, if any rule mixes arms, a column of chances for each arm."""
        chances = self.chances_for(table)
        if any(len(rule.arms) > 1 for rule in self.rules):
            return chances
        names: NDArray[np.str_] = np.array(self.arms)[chances.to_numpy().argmax(axis=1)]
        return names

    def chances_for(self, table: object) -> pl.DataFrame:
        """Each row's chance of each arm, in a column of the arm's name."""
        mixes = np.array([[rule.arms.get(arm, 0.0) for arm in self.arms] for rule in self.rules])
        rows = self._read(table)
        met = np.ones((len(rows), len(self.arms)), np.bool_)
        for arm, field in self.only_if.items():
            met[:, self.arms.index(arm)] = rows.codes(field, NO_OR_YES, aliased=True) == 1
        return pl.DataFrame(or_fallback(mixes[self.rules_for(rows)], met), self.arms, orient="row")

    def _read(self, table: object) -> Table:
        fields = [condition.field for rule in self.rules for condition in rule.conditions]
        return read_table(table, [*fields, *self.only_if.values()] or None)
