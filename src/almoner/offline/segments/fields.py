"""The fields that rules may name, each cut into bins at round numbers or at its levels."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise

import numpy as np

from almoner.compiled import Flags, Floats, Ints

BLANK = 0  # The bin of a missing value or an undeclared level.

# One cut falls between each two of these quantiles. The tails are finer, for small budgets.
_TAIL = np.array([0.0025, 0.0075, 0.015, 0.035])
_QUANTILES = np.concatenate([_TAIL, np.linspace(0.075, 0.925, 18), 1 - _TAIL[::-1]])
# The effort of reading "or blank", or one more digit, where that of a threshold is 1.
BLANK_EFFORT, _DIGIT_EFFORT = 0.25, 0.3


@dataclass(frozen=True)
class Field:
    """Bin k is the k-th of `levels`, or of the spans that `cuts` divide, counted from 1."""

    name: str
    bins: Ints  # Of each row.
    levels: list[str] | None
    cuts: Floats  # A span includes its lower cut.
    efforts: Floats  # Of reading a threshold at each end of each span.
    lone: dict[int, float]  # By bin: its value, where a field takes only a few.

    @property
    def size(self) -> int:
        return 1 + (len(self.levels) if self.levels else len(self.cuts) + 1)

    def take(self, rows: Ints) -> "Field":
        return replace(self, bins=self.bins[rows])

    def effort(self, allowed: Flags) -> float:
        """Of reading the condition that allows these bins."""
        inside = np.flatnonzero(allowed[1:])
        effort = 1.0
        if not self.levels and len(inside):
            effort = max(self.efforts[inside[0]] + self.efforts[inside[-1] + 1], 1.0)
        return effort + BLANK_EFFORT * bool(allowed[BLANK])

    def nudges(self, allowed: Flags) -> Iterator[Flags]:
        """The conditions that allow one bin more, or one fewer."""
        inside, toggles = 1 + np.flatnonzero(allowed[1:]), set(range(1, self.size))
        if not self.levels:
            toggles &= {*inside[:1] - 1, *inside[:1], *inside[-1:], *inside[-1:] + 1}
        for toggle in sorted(toggles):
            nudged = allowed.copy()
            nudged[toggle] ^= True
            if nudged[1:].any() and not nudged[1:].all():
                yield nudged


def cut_fields(columns: Iterable[tuple[str, Floats, Sequence[str] | None]]) -> list[Field]:
    """From what `Records.decode` gives, but for vectors and fields that never vary."""
    fields: dict[str, Field] = {}
    for name, values, levels in columns:
        if values.ndim == 1 and name not in fields:
            field = _of_levels(name, values, [*levels]) if levels else _of_numbers(name, values)
            if np.ptp(field.bins):
                fields[name] = field
    return list(fields.values())


def most_telling(fields: list[Field], scores: Floats, count: int) -> list[int]:
    """Those whose bins best explain the scores, or their spread: a product moves only that."""
    if len(fields) <= count:
        return list(range(len(fields)))
    centred = scores - scores.mean(axis=0)
    signals = np.vstack([centred.T, np.abs(centred.T) - np.abs(centred).mean(axis=0)[:, None]])

    def explained(field: Field) -> float:
        heads = np.maximum(np.bincount(field.bins), 1)
        between = sum(np.sum(np.bincount(field.bins, signal) ** 2 / heads) for signal in signals)
        return float(between - len(heads) * signals.var(axis=1).sum())

    return sorted(sorted(range(len(fields)), key=lambda index: -explained(fields[index]))[:count])


def roundest(low: float, high: float) -> tuple[float, float]:
    """The roundest number above `low` and at most `high`, and the step that it is a multiple of."""
    above, most = Decimal(repr(low)), Decimal(repr(high))
    power = Decimal(10) ** (max(abs(above), abs(most)).adjusted() + 1)
    while True:
        for step in (power, power / 2):
            first, last = math.floor(above / step) + 1, math.floor(most / step)
            if first <= last:
                return float((first + last + 1) // 2 * step), float(step)
        power /= 10


def _of_levels(name: str, codes: Floats, levels: list[str]) -> Field:
    bins = np.maximum(codes + 1, BLANK).astype(np.int64)
    return Field(name, bins, levels, np.zeros(0), np.zeros(0), {})


def _of_numbers(name: str, values: Floats) -> Field:
    known = values[~np.isnan(values)]
    edges = np.unique(known)
    few = len(edges) <= len(_QUANTILES)
    if not few:
        edges = np.unique(np.quantile(known, _QUANTILES, method="inverted_cdf"))
    found = [roundest(low, high) for low, high in pairwise(edges.tolist())]
    cuts, steps = np.array(found).reshape(-1, 2).T
    digits = np.log10(np.max(steps, initial=0.0) / steps).clip(0, 3)
    efforts = np.pad(1 + _DIGIT_EFFORT * digits, 1)
    bins = np.where(np.isnan(values), BLANK, 1 + np.searchsorted(cuts, values, "right"))
    lone = dict(enumerate(edges.tolist(), 1)) if few else {}
    return Field(name, bins.astype(np.int64), None, cuts, efforts, lone)
