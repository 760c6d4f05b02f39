"""Whether a column of a past experiment could be a feature, and of which kind."""

import math
import re
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from almoner.campaign.file.reader import MAX_VECTOR
from almoner.errors import InputError
from almoner.offline.estimate.estimators import Floats, Ints
from almoner.tables.labels import NOT_AVAILABLE, label_key, label_order
from almoner.tables.table import Table

MOST_LEVELS = 50
_ID_WORD = re.compile(
    r"(^|[\W_])(id|uuid|guid|key|index|code|zip|postcode|no|nr|unnamed)([\W_]|$)", re.I
)
_ID_ENDING = re.compile(r"[a-z]I[dD]$|(?i:num|number)$")
_DATE = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{1,2}[/.][0-9]{1,2}[/.][0-9]{2,4})\b")
# Chance alone gives a clean column so small a p-value about once in 100 files of 100 columns.
_SUSPICIOUS = 1e-4


class Column(NamedTuple):
    """A usual `range`, `levels` or a vector's `size`, or else the `reason` to leave it out."""

    range: tuple[float, float] | None = None
    levels: Sequence[str] = ()
    size: int | None = None
    reason: str | None = None
    identifies: bool = False  # Every row has a value of its own.


def labels_of(table: Table, name: str) -> tuple[list[str], Ints]:
    """A column's labels, sorted, and each row's index among them; negative where it has none."""
    found = table.categories(name)[0]
    # "None" is more often the name of an arm or a level than a gap.
    labels = [label for label in found if label_key(label) not in set(NOT_AVAILABLE) - {"none"}]
    labels.sort(key=label_order)
    return labels, table.codes(name, labels)


def describe(table: Table, name: str) -> tuple[Column, Ints]:
    """Also returns each row's level or bin, with 0 for no value."""
    try:
        numbers, problem = table.numbers(name), ""
    except InputError as error:
        numbers, problem = np.full(len(table), np.nan), str(error)
    if problem and (size := table.vector_size(name)) and size <= MAX_VECTOR:
        return Column(size=size), np.zeros(len(table), np.int64)
    known, id_like = numbers[~np.isnan(numbers)], _ID_WORD.search(name) or _ID_ENDING.search(name)
    distinct, nothing = len(np.unique(known)), np.zeros(len(table), np.int64)
    whole = bool((known == known.round()).all())
    if distinct > MOST_LEVELS and whole and (id_like or _counts_rows(known, distinct)):
        return Column(reason="an identifier", identifies=distinct == len(table)), nothing
    if distinct <= MOST_LEVELS:
        try:
            labels, codes = labels_of(table, name)
        except InputError:
            return Column(reason="its name is repeated, or it is not one value a row"), nothing
        if len(labels) < 2:
            return Column(reason="it is empty or never varies"), nothing
        if not distinct and all(map(_DATE.match, labels)):
            return Column(reason="a date, which no later request will share"), nothing
        mostly_numbers = np.isfinite([label_order(label)[0] for label in labels]).mean() > 0.8
        if problem and mostly_numbers and len(labels) > 10 and not id_like:
            return Column(reason=problem), nothing
        if len(labels) == len(table) and (id_like or not distinct):
            return Column(reason="no two rows are alike", identifies=bool(id_like)), nothing
        if len(labels) > MOST_LEVELS and not distinct:
            many = f"{len(labels):,} different values: an identifier, a date or free text"
            return Column(reason=many), nothing
        if not distinct or id_like or {"yes", "y", "true"} & set(map(label_key, labels)):
            return Column(levels=labels), np.maximum(codes + 1, 0)
    edges = np.unique(known if distinct <= 10 else np.quantile(known, np.linspace(0, 1, 11)))
    bins = np.where(np.isnan(numbers), 0, 1 + np.searchsorted(edges, numbers))
    return Column(range=usual_range(known)), bins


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


def differs_by_arm(bins: Ints, arms: Ints) -> bool:
    """Pearson's test. What was recorded before a fair draw is independent of the arm drawn."""
    counts = _crossed(bins, arms)
    counts = counts[counts.sum(axis=1) >= 5 * counts.shape[1]]
    counts = counts[:, counts.sum(axis=0) >= 5 * max(len(counts), 1)]
    counts = counts[counts.any(axis=1)]
    if min(counts.shape) < 2:
        return False
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return bool(chdtrc(freedom, ((counts - expected) ** 2 / expected).sum()) < _SUSPICIOUS)


def gives_away(bins: Ints, outcomes: Ints) -> bool:
    """Whether some value all but always comes with one outcome, far beyond chance."""
    counts = _crossed(bins, outcomes)
    usual, rows = counts.sum(axis=0) / counts.sum(), counts.sum(axis=1, keepdims=True)
    # Exceptions are a hundred times rarer than usual, where twenty or more were to be expected.
    expected = rows * (1 - usual)
    return bool(((rows - counts <= expected / 100) & (expected >= 20)).any())


def _crossed(bins: Ints, classes: Ints) -> Floats:
    counts = np.zeros((bins.max() + 1, classes.max() + 1))
    np.add.at(counts, (bins[classes >= 0], classes[classes >= 0]), 1.0)
    return counts


def _counts_rows(numbers: Floats, distinct: int) -> bool:
    """Whole numbers that never repeat, and come in order or packed too closely to be chance."""
    in_order = (np.diff(numbers) > 0).all()
    return distinct == len(numbers) and bool(in_order or np.ptp(numbers) < distinct**2 / 20)
