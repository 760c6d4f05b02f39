"""A campaign file's [arms]."""

from collections.abc import Collection, Mapping
from typing import Literal

from almoner.campaign.file.budgets import AMOUNT, check_budget
from almoner.campaign.file.node import (
    Node,
    as_key,
    check_distinct,
    optional_column,
)
from almoner.campaign.file.spec import (
    Arm,
    Cost,
    Reward,
)
from almoner.tables.labels import label_key

MAX_ARMS = 1_000
MAX_ARM_FEATURES = 64
_LARGEST = 1e100
_PAYMENTS: tuple[Literal["on_success"], ...] = ("on_success",)
_COST_FORMS = ({"amount"}, {"amount", "paid"}, {"field"}, {"field", "paid"})
_BILL_FORMS = ({"max"}, {"max", "reported"})


def read_arms(node: Node, budgets: Collection[str], reward: Reward) -> dict[str, Arm]:
    nodes = node.table("a table for each arm, such as [arms.nothing]", MAX_ARMS)
    if len(nodes) < 2:
        node.refuse("give at least two arms, the fallback first, each as [arms.NAME]")
    check_distinct(nodes.items())
    arms = {name: _arm(arm, budgets, reward) for name, arm in nodes.items()}
    _check_arm_features(node, arms)
    name, fallback = next(iter(arms.items()))
    if fallback.retired:
        node.at(name, "retired").refuse("the first arm is the fallback, and cannot be retired")
    if fallback.only_if:
        node.at(name, "only_if").refuse("the first arm is the fallback, which anyone may be given")
    return arms


def _arm(node: Node, budgets: Collection[str], reward: Reward) -> Arm:
    example = f"cost.{as_key(next(iter(budgets), 'cash'))} = 5"
    keys = node.fields(Arm, f"a table, empty or such as {{ {example} }}")
    costs = keys["cost"].table(f"a cost for each budget, such as {example}")
    for budget, cost in costs.items():
        check_budget(cost, budget, budgets)
    features = keys["features"].table('a table such as { discount = 0.1, kind = "food" }')
    return Arm(
        cost={budget: _cost(cost, reward) for budget, cost in costs.items()},
        retired=keys["retired"].flag(),
        only_if=_only_if(keys["only_if"]),
        features={name: _arm_feature(feature) for name, feature in features.items()},
        value=read_value(keys["value"]),
    )


def _only_if(node: Node) -> str | None:
    field = optional_column(node)
    if field and field.lower().startswith(("not ", "!", "~")):
        node.refuse("names a field, with no `not`; add one that is yes where the arm may be given")
    return field


def _arm_feature(node: Node) -> bool | float | str:
    wanted, value = "a number, text, true or false", node.plain()
    if isinstance(value, bool):
        return value
    return node.text(wanted) if isinstance(value, str) else node.number(wanted, -_LARGEST, _LARGEST)


def _check_arm_features(node: Node, arms: Mapping[str, Arm]) -> None:
    """The fallback's are ignored, since every effect is measured from it."""
    first: dict[str, tuple[str, bool]] = {}
    columns = set[tuple[str, str]]()
    for name, arm in list(arms.items())[1:]:
        for feature, value in arm.features.items():
            text = isinstance(value, str)
            other, was_text = first.setdefault(feature, (name, text))
            if text != was_text:
                node.at(name, "features", feature).refuse(
                    f"is text for only one of {other!r} and {name!r}; write both alike"
                )
            columns.add((feature, label_key(value) if text else ""))
    if len(columns) > MAX_ARM_FEATURES:
        node.refuse(
            f"their features have {len(columns):,} numbers and different texts; "
            f"keep at most {MAX_ARM_FEATURES}"
        )


def _cost(node: Node, reward: Reward) -> Cost:
    if not node.is_table:
        return Cost(amount=node.number(f'{AMOUNT}, or a table such as {{ field = "fare" }}', 0))
    keys = node.fields(Cost, "a table")
    given = {name for name, key in keys.items() if key.given}
    if given not in _COST_FORMS + _BILL_FORMS:
        node.refuse(
            f"has {' and '.join(sorted(given)) or 'no keys'}; "
            "give { amount }, { amount, paid }, { field }, { field, paid }, { max } or "
            "{ max, reported }"
        )
    if "paid" in given and reward.kind != "binary":
        keys["paid"].refuse('needs reward.kind = "binary"; otherwise use { max, reported }')
    return Cost(
        amount=keys["amount"].number(AMOUNT, 0) if "amount" in given else None,
        field=optional_column(keys["field"]),
        paid=keys["paid"].one_of(_PAYMENTS) if "paid" in given else None,
        max=_maximum(keys["max"]) if "max" in given else None,
        reported=optional_column(keys["reported"]),
    )


def _maximum(node: Node) -> float | str:
    wanted = f"{AMOUNT}, or a field's name"
    named = isinstance(node.value, str) and not node.value.replace(".", "").strip().isdecimal()
    return node.text(wanted) if named else node.number(wanted, 0)


def read_value(node: Node) -> str | float | None:
    wanted = "a field's name, or a number of 0 or more"
    if not node.given:
        return None
    return node.text(wanted) if isinstance(node.value, str) else node.number(wanted, 0, _LARGEST)
