"""A test of one field, in the user's own names and units."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np
from msgspec import Struct

from almoner.compiled import Flags
from almoner.offline.segments.fields import BLANK, Field
from almoner.tables.table import Table

_NAMED_LEVELS = 3


class Condition(Struct, frozen=True, omit_defaults=True):
    """A field is one of `levels`; or a number `equals` one, or is `at_least` one and `below` one.

    A missing value, or a level that is in neither list, meets it only if `or_blank`.
    """

    field: str
    levels: tuple[str, ...] = ()
    other_levels: tuple[str, ...] = ()
    equals: float | None = None
    at_least: float | None = None
    below: float | None = None
    or_blank: bool = False

    @classmethod
    def allowing(cls, field: Field, allowed: Flags) -> "Condition":
        """The condition that the `allowed` bins of a field meet."""
        inside, blank = (1 + np.flatnonzero(allowed[1:])).tolist(), bool(allowed[BLANK])
        if field.levels:
            levels = tuple(field.levels[bin - 1] for bin in inside)
            others = tuple(level for level in field.levels if level not in levels)
            return cls(field.name, levels, others, or_blank=blank)
        if not inside:  # No number is both at least 0 and below it.
            return cls(field.name, at_least=0.0, below=0.0, or_blank=blank)
        if len(inside) == 1 and field.lone:
            return cls(field.name, equals=field.lone[inside[0]], or_blank=blank)
        ends = [None, *field.cuts.tolist(), None]
        return cls(field.name, at_least=ends[inside[0] - 1], below=ends[inside[-1]], or_blank=blank)

    def __str__(self) -> str:
        if not (known := self._of_levels() if self._coded else self._of_number()):
            return f"{self.field} is blank"
        return f"{self.field} is {known}{' (or blank)' * self.or_blank}"

    def holds(self, table: Table) -> Flags:
        if self._coded:
            codes = table.codes(self.field, self.levels + self.other_levels, aliased=True)
            return np.where(codes < 0, self.or_blank, codes < len(self.levels))
        values, met = table.numbers(self.field), np.ones(len(table), np.bool_)
        tests = (np.equal, self.equals), (np.greater_equal, self.at_least), (np.less, self.below)
        for test, bound in tests:
            if bound is not None:
                met &= test(values, bound)
        return np.where(np.isnan(values), self.or_blank, met)

    @property
    def _coded(self) -> bool:
        return bool(self.levels or self.other_levels)

    def _of_levels(self) -> str:
        if len(self.levels) <= max(len(self.other_levels), _NAMED_LEVELS):
            return _either(self.levels)
        return f"not {_either(self.other_levels)}" if self.other_levels else "known"

    def _of_number(self) -> str:
        low, high = self.at_least, self.below
        if self.equals is not None:
            return _plain(self.equals)
        if low is None:
            return "known" if high is None else f"under {_plain(high)}"
        if high is None:
            return f"{_plain(low)} or more"
        return f"from {_plain(low)} to under {_plain(high)}" if low < high else ""


def _either(levels: Sequence[str]) -> str:
    quoted = [f"“{level}”" for level in levels]
    return " or ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))


def _plain(number: float) -> str:
    """Every digit, and no more. Four are not set off, since they are often a year."""
    if number and not 1e-9 <= abs(number) < 1e15:
        return repr(number)
    return format(Decimal(repr(number + 0.0)).normalize(), ",f" if abs(number) >= 1e4 else "f")
