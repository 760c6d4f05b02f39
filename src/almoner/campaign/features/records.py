"""From users' records, one at a time or a table of them, to rows of numbers."""

import math
import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from almoner.campaign.file.node import suggest
from almoner.campaign.file.spec import Spec
from almoner.checks import LARGEST_AMOUNT
from almoner.compiled import Floats
from almoner.errors import InputError
from almoner.tables.labels import is_missing, label_key

if TYPE_CHECKING:
    from almoner.tables.table import Table

NO_LEVEL = -1


class Labels:
    """The codes of a list of names, under any spelling that `label_key` counts as the same."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._by_key = {label_key(name): code for code, name in enumerate(names)}
        # The usual spellings are found without normalising them.
        self.usual: dict[Any, int] = {name: code for code, name in enumerate(names)}
        for key, code in self._by_key.items():
            with suppress(ValueError):
                if str(int(key)) == key:
                    self.usual[int(key)] = code

    def code(self, value: object) -> int:
        with suppress(KeyError, TypeError):
            return self.usual[value]
        return NO_LEVEL if is_missing(value) else self._by_key.get(label_key(value), NO_LEVEL)


class Rows(NamedTuple):
    """A table's rows, and per feature how many had no value or an undeclared level."""

    values: Floats
    missing: dict[str, int]
    unknown: dict[str, int]


class Records:
    """Reads the fields that a campaign needs, in the order that `Encoder` expects."""

    def __init__(self, spec: Spec) -> None:
        self.numbers = [name for name, feature in spec.features.items() if feature.range]
        costs = (cost for arm in spec.arms.values() for cost in arm.cost.values())
        self.cost_fields = sorted({cost.field for cost in costs if cost.field is not None})
        self.levels = [(name, Labels(f.levels)) for name, f in spec.features.items() if f.levels]
        self.groups = [(rule.by, Labels(list(rule.shares))) for rule in spec.fairness]
        self._amounts = self.numbers + self.cost_fields
        self._coded = [(name, labels.usual) for name, labels in self.levels + self.groups]
        self.fields = self._amounts + [name for name, _ in self._coded]
        self._pack = struct.Struct(f"{len(self.fields)}d").pack

    def read(self, record: Mapping[str, Any]) -> bytes:
        """One record's row, packed. Fields that the campaign does not use are ignored."""
        try:
            values = [record[name] for name in self._amounts]
            # A sum is finite only if every term is.
            usable = math.isfinite(sum(values, 0.0))
            for name in self.cost_fields:
                usable = usable and 0 <= record[name] <= LARGEST_AMOUNT
            if usable:
                for name, codes in self._coded:
                    values.append(codes[record[name]])
                return self._pack(*values)
        except (LookupError, TypeError, ValueError, OverflowError, struct.error):
            pass
        return self._read_carefully(record)

    def read_table(self, table: "Table") -> Rows:
        """A missing number counts as the middle of its range; a cost or a group must be there."""
        from almoner.tables.table import MISSING, UNKNOWN

        rows = Rows(np.empty((len(table), len(self.fields))), {}, {})
        columns = iter(rows.values.T)
        for name in self.numbers:
            next(columns)[:] = values = table.numbers(name)
            rows.missing[name] = int(np.isnan(values).sum())
        for name in self.cost_fields:
            next(columns)[:] = values = table.numbers(name)
            for index in np.flatnonzero(~((values >= 0) & (values <= LARGEST_AMOUNT)))[:1]:
                raise InputError(f"{table.where(index)}, {_bad_cost(name, values[index].item())}")
        for name, labels in self.levels:
            codes = table.codes(name, labels.names)
            next(columns)[:] = np.maximum(codes, NO_LEVEL)
            rows.missing[name] = int((codes == MISSING).sum())
            rows.unknown[name] = int((codes == UNKNOWN).sum())
        for name, labels in self.groups:
            next(columns)[:] = codes = table.codes(name, labels.names)
            for index in np.flatnonzero(codes < 0)[:1]:
                value = table.take([index]).texts(name)[0]
                raise InputError(f"{table.where(index)}, {_bad_group(name, value, labels)}")
        return rows

    def check_rows(self, rows: Any) -> Floats:
        """Rows as `read_table` made them. Compiled code uses their codes as indices."""
        values = np.ascontiguousarray(rows.values if isinstance(rows, Rows) else rows, np.float64)
        if values.ndim != 2 or values.shape[1] != len(self.fields):
            raise InputError(f"rows must have a column for each of {self.fields}")
        coded = zip(self.levels + self.groups, values.T[len(self._amounts) :], strict=True)
        for index, ((name, labels), codes) in enumerate(coded):
            lowest = NO_LEVEL if index < len(self.levels) else 0
            if not np.isin(codes, range(lowest, len(labels.names))).all():
                raise InputError(f"rows: {name} must hold codes below {len(labels.names)}")
        return values

    def _read_carefully(self, record: Any) -> bytes:
        if not hasattr(record, "keys"):
            raise InputError(f"a record must be a dict of fields, not a {type(record).__name__}")
        row: list[float] = [_number(name, _field(record, name)) for name in self._amounts]
        for name, amount in zip(self.cost_fields, row[len(self.numbers) :], strict=True):
            if not 0 <= amount <= LARGEST_AMOUNT:
                raise InputError(_bad_cost(name, amount))
        row += [labels.code(_field(record, name)) for name, labels in self.levels]
        for name, labels in self.groups:
            row.append(labels.code(_field(record, name)))
            if row[-1] == NO_LEVEL:
                raise InputError(_bad_group(name, _field(record, name), labels))
        return self._pack(*row)


def _field(record: Any, name: str) -> Any:
    keys = list(record.keys())
    found = [name] if name in keys else [k for k in keys if label_key(k) == label_key(name)]
    if len(found) != 1:
        raise InputError(f"the record has no field {name!r}; {suggest(name, list(map(str, keys)))}")
    return record[found[0]]


def _number(name: str, value: Any) -> float:
    if isinstance(value, Real | Decimal | str | np.bool_):
        with suppress(ValueError, OverflowError):
            if math.isfinite(number := float(value)):
                return number
    raise InputError(f"{name} must be a finite number, not {value!r}")


def _bad_cost(name: str, value: float) -> str:
    return f"{name} is a cost, so it must be a number of 0 or more, not {_shown(value)}"


def _bad_group(name: str, value: object, labels: Labels) -> str:
    listed = ", ".join(map(repr, labels.names))
    return f"{name}: {_shown(value)} is not a group of its fairness rule; use one of {listed}"


def _shown(value: object) -> str:
    return "a blank" if is_missing(value) else repr(value)
