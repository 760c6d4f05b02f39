"""From a campaign's [log] to the chance with which each row's arm was given."""

from collections.abc import Sequence

import numpy as np

from almoner.campaign.file.log import LogColumns
from almoner.campaign.file.spec import Spec
from almoner.errors import InputError
from almoner.offline.estimate.estimators import Floats, Ints
from almoner.tables.table import Table

# The share of rows that may lie in strata where some arm was never given.
_MOST_UNCOVERED = 0.02


def read_probabilities(table: Table, spec: Spec, layout: LogColumns, arms: Ints) -> Floats:
    """`arms` is negative for an arm that the campaign lacks."""
    given, names = layout.probability, list(spec.arms)
    if isinstance(given, dict):
        return _listed(table, layout, list(given), names, arms)
    if layout.strata:
        return shares_within(table, layout.strata, names, arms)
    if given is None or (spec.log is None and not table.has(given)):
        raise InputError(
            f"{table.name}: the chance with which each arm was given is missing; under [log], set "
            'probability = "COLUMN" or, if arms were drawn at random alike for everyone, '
            'probability = { ARM = 0.5, ... } or, if alike within each stratum, strata = "COLUMN"'
        )
    chances = logged = table.numbers(given)
    if layout.probability_of is not None:
        is_subject = arms == names.index(layout.probability_of)
        if len(np.unique(arms[~is_subject])) > 1:
            raise InputError(
                f"{table.name}, {given}: the chance of {layout.probability_of!r} does not tell "
                "those of several other arms; give the chance of each row's own arm"
            )
        chances = np.where(is_subject, logged, 1 - logged)
    for index in np.flatnonzero(~((chances >= 1e-12) & (chances <= 1)))[:1]:
        value = "a blank" if np.isnan(logged[index]) else f"{logged[index]:g}"
        raise InputError(
            f"{table.where(index)}, {given}: {value} is not a probability; "
            "give the chance of that row's arm, above 0 and at most 1"
        )
    return chances


def shares_within(table: Table, columns: Sequence[str], names: Sequence[str], arms: Ints) -> Floats:
    """The share of each row's stratum that had its arm. A blank is a stratum like any other.

    Weighting by these is post-stratification (Miratrix, Sekhon and Yu 2013): unbiased if arms were
    drawn alike within each stratum, and each stratum has every arm.
    """
    strata = np.zeros(len(table), np.int64)
    for column in columns:
        strata = crossed(strata, table.categories(column)[1] + 1)
    for arm in np.unique(arms):
        lacking = ~np.isin(strata, strata[arms == arm])
        if lacking.mean() > _MOST_UNCOVERED:
            raise InputError(
                f"{table.where(int(lacking.argmax()))}, {', '.join(columns)}: no overlap, as "
                f"{lacking.mean():.0%} of the rows are in strata such as this one, which never had "
                f"{names[arm]!r}; use wider strata, leave those out, or give their probabilities"
            )
    cells = crossed(strata, arms)
    return np.bincount(cells)[cells] / np.bincount(strata)[strata]


def crossed(first: Ints, second: Ints) -> Ints:
    """A number from 0 for each pair of codes that occurs. No code is negative."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def _listed(
    table: Table, layout: LogColumns, keys: list[str], names: list[str], arms: Ints
) -> Floats:
    strata = np.zeros(len(table), np.int64)
    for column in layout.strata:
        strata = table.codes(column, keys, aliased=True)
        for index in np.flatnonzero(strata < 0)[:1]:
            value = table.take([index]).texts(column)[0]
            raise InputError(
                f"{table.where(index)}, {column}: {repr(value[:60]) if value else 'a blank'} is "
                "not a stratum with probabilities; add it to probability under [log]"
            )
    listed = np.array([[given.get(name, np.nan) for name in names] for given in layout.tables])
    chances = np.where(arms >= 0, listed[strata, np.maximum(arms, 0)], 1.0)
    for index in np.flatnonzero(np.isnan(chances))[:1]:
        within = f" in {keys[strata[index]]!r}" if layout.strata else ""
        raise InputError(
            f"{table.where(index)}, {layout.arm}: {names[arms[index]]!r} has no "
            f"probability{within}; add it to probability under [log]"
        )
    return chances
