"""The labels that frames and series carry beside their numbers."""

from typing import Any

from almoner.compiled import Floats
from almoner.errors import InputError


def feature_names(x: Any) -> list[str]:
    """A frame's columns, or the index of a pandas Series, unless they only number its places."""
    names = _labels(x)
    return [] if _are_positions(names) else names


def in_order(features: Floats, x: Any, known: list[str]) -> Floats:
    """The numbers of `x`, with its features in the order of the `known` names."""
    names = _labels(x)
    if _are_positions(names):
        known = sorted(names, key=int)
    if not known or names == known:
        return features
    places = {name: place for place, name in enumerate(names)}
    if len(places) < len(names) or len(set(known)) < len(known):
        raise InputError("x repeats the name of a feature, so its order is unclear; rename it")
    for name in known:
        if name not in places:
            raise InputError(
                f"x has no feature {name!r}, which this policy was first given; "
                "name the features alike, or pass an array in their first order"
            )
    return features.take([places[name] for name in known], axis=-1)


def check_same_rows(**tables: Any) -> None:
    """Rows are paired by position, which pandas objects with different indexes contradict."""
    indexes = [(name, table.index) for name, table in tables.items() if hasattr(table, "iloc")]
    for name, index in indexes[1:]:
        other, first = indexes[0]
        if not index.equals(first) and len(index) == len(first) and index.isin(first).all():
            raise InputError(
                f"{name} has the rows of {other} in another order; use "
                f"{name}.loc[{other}.index], or {name}.to_numpy() if positions are meant"
            )


def check_arm_order(name: str, values: Any) -> None:
    """Arms are paired by position, which labels that are arms' numbers may contradict."""
    names = _labels(values)
    if _are_positions(names) and names != sorted(names, key=int):
        raise InputError(f"{name} is labelled with the arms in another order; sort it by arm")


def _labels(table: Any) -> list[str]:
    is_series = hasattr(table, "iloc") and table.ndim == 1
    return list(map(str, table.index if is_series else getattr(table, "columns", ())))


def _are_positions(names: list[str]) -> bool:
    return set(names) == set(map(str, range(len(names))))
