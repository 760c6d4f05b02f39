"""The groups that a policy all but leaves out."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from almoner.compiled import Flags, Floats, Ints
from almoner.offline.segments.conditions import Condition
from almoner.offline.segments.fields import BLANK, Field
from almoner.offline.segments.result import Neglected

# Almost nothing is a rate of treatment below both of these: outright, and against everyone else's.
_LOW_RATE, _LOW_RATIO = 0.05, 0.2
# A group must be so large that this many of it would be treated at everyone else's rate.
_NOTICEABLE = 10
# A span of a number is a group if it has this share of the people. Any level is one.
_LEAST_SPAN = 0.05


def neglected_groups(fields: Sequence[Field], treated: Mapping[str, Floats]) -> list[Neglected]:
    """Largest first. `treated` holds each row's chance of more than the fallback, by policy."""
    found = []
    for field in fields:
        named = np.zeros(field.size, np.bool_)
        for chances in treated.values():
            for allowed in _groups(field, chances):
                if not (named & allowed).any():
                    named |= allowed
                    who = str(Condition.allowing(field, allowed))
                    found.append(_describe(who, allowed[field.bins], treated))
    return sorted(found, key=lambda group: -group.share)


def neglected_rules(
    names: Sequence[str], members: Ints, treated: Mapping[str, Floats]
) -> list[Neglected]:
    low = _almost_nothing(members, len(names), treated["rules"])[0]
    return [_describe(names[i], members == i, treated, i) for i in np.flatnonzero(low).tolist()]


def _groups(field: Field, chances: Floats) -> Iterator[Flags]:
    """The levels that get almost nothing, together; or each run of such bins of a number."""
    low, noticeable = _almost_nothing(field.bins, field.size, chances)
    bins = np.arange(field.size)
    if low[BLANK] and noticeable[BLANK]:
        yield bins == BLANK
    low[BLANK] = False
    if field.levels:
        yield from [low & noticeable] * bool((low & noticeable).any())
        return
    for start, end in np.flatnonzero(np.diff(low, append=False)).reshape(-1, 2):
        inside = (allowed := (bins > start) & (bins <= end))[field.bins]
        large = field.lone or inside.mean() >= _LEAST_SPAN
        if large and _almost_nothing(inside.astype(np.int64), 2, chances)[1][1]:
            yield allowed


def _almost_nothing(members: Ints, count: int, chances: Floats) -> tuple[Flags, Flags]:
    """For each class: whether it gets almost nothing, and whether it is large enough to tell."""
    heads, given = np.bincount(members, minlength=count), np.bincount(members, chances, count)
    rest = (given.sum() - given) / np.maximum(len(members) - heads, 1)
    return given < heads * _bar(rest), heads * rest >= _NOTICEABLE


def _bar(rest: ArrayLike) -> Floats:
    return np.minimum(_LOW_RATE, np.multiply(_LOW_RATIO, rest))


def _describe(
    who: str, inside: Flags, treated: Mapping[str, Floats], rule: int | None = None
) -> Neglected:
    own, rest = (
        {policy: float(chances[rows].mean()) for policy, chances in treated.items()}
        for rows in (inside, ~inside)
    )
    by = [policy for policy in treated if own[policy] < _bar(rest[policy])]
    return Neglected(who, float(inside.mean()), by, own, rest, rule)
