"""How one campaign file differs from another, and whether a running campaign can take the change.

Arms, budgets, features, levels, rules and groups are only ever added, and keep their numbers. So
whatever was stored under earlier settings means the same under later ones.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from almoner.campaign.file.node import as_key, listing
from almoner.campaign.file.spec import DEFAULT_POLICY, Fairness, Spec

Name = TypeVar("Name")
Value = TypeVar("Value")


def aligned(old: Spec, new: Spec) -> Spec:
    """`new`, with all that `old` has first and in the same order. The fallback stays first."""
    arms = _ordered(new.arms, [next(iter(new.arms)), *old.arms])
    features = _ordered(new.features, old.features)
    for name, feature in features.items():
        if feature.levels and name in old.features:
            levels = _ordered(dict.fromkeys(feature.levels), old.features[name].levels or ())
            features[name] = replace(feature, levels=tuple(levels))
    before, log = _rules(old), new.log
    rules = [
        replace(rule, shares=_ordered(rule.shares, before.get(key, rule).shares))
        for key, rule in _ordered(_rules(new), before).items()
    ]
    if log is not None and isinstance(log.probability, dict):
        log = replace(log, probability=_ordered(log.probability, arms))
    budgets = _ordered(new.budgets, old.budgets)
    return replace(
        new, arms=arms, budgets=budgets, features=features, fairness=tuple(rules), log=log
    )


def differences(old: Spec, new: Spec) -> list[str]:
    """A line for each, such as "budgets.cash: 500 to 800", between `aligned` campaigns."""
    ours, theirs = next(iter(old.arms)), next(iter(new.arms))
    before, after = msgspec.to_builtins(old), msgspec.to_builtins(new)
    return [*_differences(before, after, ""), *_differences(ours, theirs, "the fallback")]


def unrelated(old: Spec, new: Spec) -> list[str]:
    """What shows that these are two campaigns, and not two drafts of one; else nothing."""
    parts: dict[str, tuple[Collection[str], Collection[str]]] = {
        "arms": (list(old.arms)[1:], list(new.arms)[1:]),
        "budgets": (old.budgets, new.budgets),
        "features": (old.features, new.features),
        "reward": ([old.reward.field], [new.reward.field]),
    }
    changed = [name for name, (ours, theirs) in parts.items() if set(ours) != set(theirs)]
    disjoint = [name for name in changed if all(parts[name]) and not _shared(*parts[name])]
    # A renamed column of rewards is harmless only where the rest stays.
    signs = changed if "reward" in disjoint else disjoint
    return signs if len(signs) > 1 else []


def obstacles(old: Spec, new: Spec) -> Iterator[str]:
    """Why what was stored under `old` would be misread under `new`."""
    if new.reward.kind != old.reward.kind:
        yield f"reward.kind: the stored rewards are {old.reward.kind!r}; keep that"
    if (fallback := next(iter(old.arms))) != next(iter(new.arms)):
        yield f"arms: the fallback is {fallback!r}; keep it first"
    if gone := _missing(old.arms, new.arms):
        yield f"arms: {gone} may have been given; keep it, with retired = true"
    yield from _revalued(old, new)
    if gone := _missing(old.budgets, new.budgets):
        yield f"budgets: {gone} may have been charged; keep it"
    if gone := _missing(old.features, new.features):
        yield f"features: the stored records hold {gone}; keep it"
    for name, feature in old.features.items():
        now = new.features.get(name, feature)
        if feature.size and now.size != feature.size:
            yield f"features.{as_key(name)}: the stored vectors have size {feature.size}; keep that"
        elif (bool(now.levels), now.size) != (bool(feature.levels), feature.size):
            yield f"features.{as_key(name)}: keep its {'levels' if feature.levels else 'range'}"
        elif gone := _missing(feature.levels or (), now.levels or ()):
            yield f"features.{as_key(name)}: the stored records may hold the level {gone}; keep it"
    rules = _rules(new)
    for (budget, by), rule in _rules(old).items():
        if (budget, by) not in rules:
            yield f"fairness: keep the rule on {budget!r} by {by!r}; a wide tolerance lifts it"
        elif gone := _missing(rule.shares, rules[budget, by].shares):
            yield f"fairness: the stored records may hold the group {gone}; keep it"


def alters_model(old: Spec, new: Spec) -> bool:
    """Whether the model would read past outcomes otherwise, and so must learn them again."""
    learners = [
        {"name": DEFAULT_POLICY, **(spec.policy or {}), "pacer": None} for spec in (old, new)
    ]
    return (
        learners[0] != learners[1]
        or (old.reward.range, old.reward.better) != (new.reward.range, new.reward.better)
        or any(new.features[name].range != f.range for name, f in old.features.items())
    )


def alters_periods(old: Spec, new: Spec) -> bool:
    """Whether past money would fall in other periods' totals, and so must be booked again."""
    layouts = [
        (
            spec.timezone,
            [budget.every for budget in spec.terms.values()],
            [rule.shares for rule in spec.fairness],
        )
        for spec in (old, new)
    ]
    return (old.renews or new.renews) and layouts[0] != layouts[1]


def _revalued(old: Spec, new: Spec) -> Iterator[str]:
    """A number may change, as a price may. But the stored records hold only the fields of then."""
    before, after = old.values, new.values
    for name in filter(after.__contains__, before):
        was, now = before[name], after[name]
        if was != now and (isinstance(was, str) or isinstance(now, str)):
            own = old.arms[name].value is not None or new.arms[name].value is not None
            key = f"arms.{as_key(name)}" if own else "reward"
            yield f"{key}.value: the stored outcomes are multiplied by {_shown(was)}; keep that"


def _ordered(items: Mapping[Name, Value], first: Iterable[Name]) -> dict[Name, Value]:
    return {name: items[name] for name in [*first, *items] if name in items}


def _rules(spec: Spec) -> dict[tuple[str, str], Fairness]:
    return {(rule.budget, rule.by): rule for rule in spec.fairness}


def _shared(ours: Iterable[str], theirs: Iterable[str]) -> set[str]:
    return set(ours) & set(theirs)


def _missing(old: Iterable[str], new: Collection[str]) -> str:
    return listing([name for name in old if name not in new])


def _differences(old: Any, new: Any, key: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            inner = f"{key}.{as_key(name)}" if key else as_key(name)
            yield from _differences(old.get(name), new.get(name), inner)
    elif key in ("fairness", "limits"):
        for index, (before, after) in enumerate(zip_longest(old, new)):
            yield from _differences(before, after, f"{key}[{index}]")
    elif old is None and isinstance(new, dict):
        yield f"{key}: added"
    elif new is None and isinstance(old, dict):
        yield f"{key}: removed"
    elif old != new:
        yield f"{key.removesuffix('.amount')}: {_shown(old)} to {_shown(new)}"


def _shown(value: Any) -> str:
    return "none" if value is None else msgspec.json.encode(value).decode().removesuffix(".0")
