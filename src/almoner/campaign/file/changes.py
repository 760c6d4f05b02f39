"""What may change when a stored campaign is reopened, and the record of what did."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from almoner.campaign.features.records import Records
from almoner.campaign.file.node import as_key, listing
from almoner.campaign.file.spec import Cost, Spec


class Change(Struct, frozen=True):
    """Settings that changed at one reopening, each as "budgets.cash: 500 to 800"."""

    at: datetime
    after_decisions: int
    settings: list[str]


def differences(old: Spec, new: Spec) -> list[str]:
    return list(_differences(msgspec.to_builtins(old), msgspec.to_builtins(new), ""))


def obstacles(old: Spec, new: Spec) -> Iterator[str]:
    """Why what was stored under `old` would be misread under `new`."""
    if new.reward.kind != old.reward.kind:
        yield f"reward.kind: the stored rewards are {old.reward.kind!r}"
    if list(new.budgets) != list(old.budgets):
        yield f"budgets: the stored costs are of {_ordered(old.budgets)}"
    if list(new.arms)[: len(old.arms)] != list(old.arms):
        yield f"arms: the stored decisions are of {_ordered(old.arms)}, and new arms go last"
    for name in [name for name in old.arms if name in new.arms]:
        if _prices(old.arms[name].cost) != _prices(new.arms[name].cost):
            yield (
                f"arms.{as_key(name)}.cost: past decisions would be charged again at the new "
                "cost, which needs an arm of its own"
            )
    before, after = Records(old), Records(new)
    if before.numbers != after.numbers or _codes(before.levels) != _codes(after.levels):
        yield f"features: the stored records hold {_ordered(old.features)}, with their levels then"
    if _codes(before.groups) != _codes(after.groups):
        rules = [rule.by for rule in old.fairness]
        yield f"fairness: the stored records hold groups by {_ordered(rules)}, as named then"
    for field in sorted(set(after.cost_fields) - set(before.cost_fields)):
        yield f"arms: the stored records hold no cost in the field {field!r}"


def _ordered(names: Any) -> str:
    return f"{listing(names)}, in that order" if len(names) > 1 else listing(names) or "none"


def _prices(costs: dict[str, Cost]) -> dict[str, Cost]:
    return {name: msgspec.structs.replace(cost, reported=None) for name, cost in costs.items()}


def _codes(coded: list[Any]) -> list[tuple[str, list[str]]]:
    return [(name, labels.names) for name, labels in coded]


def _differences(old: Any, new: Any, key: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        if old.keys() == new.keys() and list(old) != list(new):
            yield f"{key}: reordered"
        for name in old | new:
            inner = f"{key}.{as_key(name)}" if key else as_key(name)
            yield from _differences(old.get(name), new.get(name), inner)
    elif key == "fairness" and len(old) == len(new):
        for index, rules in enumerate(zip(old, new, strict=True)):
            yield from _differences(*rules, f"fairness[{index}]")
    elif old is None and isinstance(new, dict):
        yield f"{key}: added"
    elif old != new:
        yield f"{key}: {_shown(old)} to {_shown(new)}"


def _shown(value: Any) -> str:
    return "none" if value is None else msgspec.json.encode(value).decode().removesuffix(".0")
