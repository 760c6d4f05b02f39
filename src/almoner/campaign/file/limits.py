"""A campaign file's [[limits]]."""

from collections.abc import Collection, Mapping

from almoner.campaign.file.budgets import AMOUNT, check_budget
from almoner.campaign.file.node import COLUMN, Node, suggest
from almoner.campaign.file.spec import Arm, Duration, Feature, Limit
from almoner.campaign.file.times import PERIODS, read_lengths
from almoner.tables.labels import label_key

MAX_LIMITS = 100
MAX_VALUES = 10_000
_SHORTEST_WINDOW, _LONGEST_WINDOW = Duration(seconds=0.001), Duration(days=36_500)


def read_limits(
    node: Node, budgets: Collection[str], features: Mapping[str, Feature], arms: Mapping[str, Arm]
) -> tuple[Limit, ...]:
    if not node.given:
        return ()
    items = node.items("a list of limits, each under [[limits]] in double brackets", MAX_LIMITS)
    return tuple(_limit(item, budgets, features, arms) for item in items)


def _limit(
    node: Node, budgets: Collection[str], features: Mapping[str, Feature], arms: Mapping[str, Arm]
) -> Limit:
    keys = node.fields(Limit, "a table with budget or arms, and at_most or at_least")
    given = {name for name, key in keys.items() if key.given}
    if not given & {"budget", "arms"}:
        node.refuse("counts nothing; give a budget for money, or arms for decisions")
    if not given & {"at_most", "at_least"}:
        node.refuse("has no bound; give at_most, at_least or both")
    if given >= {"every", "within"}:
        node.refuse("has both every and within; keep one")
    if budget := keys["budget"].name() if "budget" in given else None:
        check_budget(keys["budget"], budget, budgets)
    most, least = (
        keys[k].number(AMOUNT, 0) if k in given else None for k in ("at_most", "at_least")
    )
    if most is not None and least is not None and least > most:
        keys["at_least"].refuse(f"the floor of {least:g} is above the cap of {most:g}; lower it")
    for name, bound in () if budget else (("at_most", most), ("at_least", least)):
        if 0 < (bound or 0) < 1:
            keys[name].expected("a number of decisions, not a share")
    where = keys["where"].table('a table such as { region = "south" }')
    per = keys["per"].text(COLUMN) if "per" in given else None
    for field, key in (*where.items(), (per or "", keys["per"])):
        if field and field in features and features[field].size:
            key.refuse(f"{field!r} is a vector; count by a field with one value")
    return Limit(
        budget=budget,
        arms=_arms(keys["arms"], arms) if "arms" in given else None,
        at_most=most,
        at_least=least,
        every=keys["every"].one_of(PERIODS) if "every" in given else None,
        within=_window(keys["within"]) if "within" in given else None,
        per=per,
        where={name: _values(values, features.get(name)) for name, values in where.items()},
    )


def _listed(node: Node, what: str) -> list[Node]:
    """One will do for a list of one."""
    many = isinstance(node.value, Collection) and not isinstance(node.value, str)
    items = node.items(f"a list of {what}s", MAX_VALUES) if many else [node]
    if not items:
        node.expected(f"at least one {what}")
    return items


def _arms(node: Node, arms: Collection[str]) -> tuple[str, ...]:
    items = _listed(node, "arm")
    for item in items:
        if item.name() not in arms:
            item.refuse(f"{item.name()!r} is not an arm; {suggest(item.name(), arms)}")
    return tuple(sorted({item.name() for item in items}))


def _window(node: Node) -> Duration:
    keys = node.fields(Duration, "a table such as { days = 30 }")
    window = Duration(**read_lengths(node, keys, "the window's length"))
    if window.duration < _SHORTEST_WINDOW.duration:
        node.refuse(f"too short; give at least {_SHORTEST_WINDOW.seconds} seconds")
    if window.duration > _LONGEST_WINDOW.duration:
        node.refuse(f"too long; give at most {_LONGEST_WINDOW.days:,} days, or leave it out")
    return window


def _values(node: Node, feature: Feature | None) -> tuple[str, ...]:
    items = _listed(node, "value")
    if feature is not None and feature.levels:
        levels = set(map(label_key, feature.levels))
        for item in items:
            if label_key(item.name()) not in levels:
                item.refuse(f"not a level of that feature; {suggest(item.name(), feature.levels)}")
    return tuple(sorted({item.name() for item in items}))
