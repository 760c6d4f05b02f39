"""Whether a column of a past experiment could be a feature, and of which kind."""

import math
import re
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import NamedTuple

import numpy as np

from almoner.campaign.file.reader import MAX_VECTOR
from almoner.errors import InputError
from almoner.offline.draft.names import names_things
from almoner.offline.estimate.estimators import Floats, Ints
from almoner.tables.labels import NOT_AVAILABLE, label_key, label_order
from almoner.tables.table import Table

MOST_LEVELS = 50
_DATE = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{1,2}[/.][0-9]{1,2}[/.][0-9]{2,4})\b")
# "None" is more often the name of an arm or a level than a gap.
_GAPS = set(NOT_AVAILABLE) - {"none"}
_PADDED = re.compile(r"0[0-9]+")


class Column(NamedTuple):
    """A usual `range`, `levels` or a vector's `size`, or else the `reason` to leave it out."""

    codes: Ints  # One for each distinct value; negative for none.
    bins: Ints  # A few, by level or by size; 0 for no value.
    numbers: Floats
    range: tuple[float, float] | None = None
    levels: Sequence[str] = ()
    size: int | None = None
    reason: str | None = None
    identifies: bool = False  # Every row has a value of its own.
    dated: bool = False


def labels_of(table: Table, name: str) -> tuple[list[str], Ints]:
    """A column's labels, sorted, and each row's index among them; negative where it has none."""
    found, codes = table.categories(name)
    labels = [label for label in found if label_key(label) not in _GAPS]
    labels.sort(key=label_order)
    places = {label: place for place, label in enumerate(labels)}
    return labels, np.array([*(places.get(label, -1) for label in found), -1])[codes]


def describe(table: Table, name: str) -> Column:
    try:
        numbers, problem = table.numbers(name), ""
    except InputError as error:
        numbers, problem = np.full(len(table), np.nan), str(error)
    missing, nothing = np.isnan(numbers), np.zeros(len(table), np.int64)
    values, codes = np.unique(numbers, return_inverse=True)
    if problem and (size := table.vector_size(name)) and size <= MAX_VECTOR:
        return Column(nothing - 1, nothing, numbers, size=size)
    known, distinct = numbers[~missing], int((~np.isnan(values)).sum())
    column = Column(np.where(missing, -1, codes), _binned(numbers, distinct), numbers)
    id_like = names_things(name) and bool((known == known.round()).all())
    if distinct <= MOST_LEVELS:
        return _describe_labels(table, name, column, id_like, problem)
    if id_like or _counts_rows(known, distinct):
        return column._replace(reason="an identifier", identifies=distinct == len(table))
    return column._replace(range=usual_range(known))


def _describe_labels(
    table: Table, name: str, column: Column, id_like: bool, problem: str
) -> Column:
    try:
        labels, codes = labels_of(table, name)
    except InputError:
        return column._replace(reason="its name is repeated, or it is not one number or text a row")
    column, known = column._replace(codes=codes), column.numbers[~np.isnan(column.numbers)]
    if len(labels) < 2:
        return column._replace(reason="it is empty or never varies")
    if not len(known) and all(map(_DATE.match, labels)):
        days = _binned(np.where(codes < 0, np.nan, codes), len(labels))
        reason = "a date, which no later request will share"
        return column._replace(bins=days, reason=reason, dated=True)
    mostly_numbers = np.isfinite([label_order(label)[0] for label in labels]).mean() > 0.8
    if problem and mostly_numbers and len(labels) > 10 and not id_like:
        return column._replace(reason=problem)
    if len(labels) == len(table) and (id_like or not len(known)):
        return column._replace(reason="no two rows are alike", identifies=id_like)
    if len(labels) > MOST_LEVELS and not len(known):
        many = f"{len(labels):,} different values: an identifier, a date or free text"
        return column._replace(reason=many)
    answers = {"yes", "y", "true"} & set(map(label_key, labels))
    if not len(known) or id_like or answers or any(map(_PADDED.fullmatch, labels)):
        return column._replace(levels=labels, bins=np.maximum(codes + 1, 0))
    return column._replace(range=usual_range(known))


def _binned(numbers: Floats, distinct: int) -> Ints:
    """By tenths. A value that fills a tenth, as 0 often does, has a bin to itself."""
    known = numbers[~np.isnan(numbers)]
    if distinct <= 10:
        edges = np.unique(known)
    else:
        edges, counts = np.unique(np.quantile(known, np.linspace(0, 1, 11)), return_counts=True)
        edges = np.union1d(edges[1:-1], np.nextafter(edges[counts > 1], -np.inf))
        edges = np.union1d(edges, known.min()) if counts[0] > 1 else edges
    return np.where(np.isnan(numbers), 0, 1 + np.searchsorted(edges, numbers))


def usual_range(values: Floats) -> tuple[float, float]:
    """From the 1st to the 99th percentile if those differ, rounded outwards."""
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    if low == high:
        low, high = values.min(), values.max()
    if low == high:
        return min(float(low), 0.0), max(float(high), 1.0)
    digits = 2 + max(round(math.log10(max(abs(low), abs(high)) / (high - low))), 0)
    down, up = (Context(digits, way).create_decimal for way in (ROUND_FLOOR, ROUND_CEILING))
    return float(down(repr(float(low)))), float(up(repr(float(high))))


def reward_range(rewards: Floats) -> tuple[float, float]:
    """Where most rewards are one value, such as 0, the rest make the mean, however few they are."""
    commonest = np.median(rewards)
    rest = rewards[rewards != commonest]
    if not 0 < len(rest) < len(rewards) / 2:
        return usual_range(rewards)
    ends = np.quantile(rest, [0.01, 0.99], method="nearest")
    return usual_range(np.append(ends, commonest))


def _counts_rows(numbers: Floats, distinct: int) -> bool:
    """Whole numbers that never repeat, and come in order or packed too closely to be chance."""
    in_order = (np.diff(numbers) > 0).all()
    whole = bool((numbers == numbers.round()).all())
    return (
        whole and distinct == len(numbers) and bool(in_order or np.ptp(numbers) < distinct**2 / 20)
    )
