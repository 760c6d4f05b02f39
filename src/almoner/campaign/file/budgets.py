"""A campaign file's [budgets]."""

from collections.abc import Collection

from almoner.campaign.file.node import Node, suggest
from almoner.campaign.file.spec import Budget
from almoner.campaign.file.times import PERIODS

MAX_BUDGETS = 100
AMOUNT = "an amount of 0 or more"


def read_budgets(node: Node) -> dict[str, float | Budget]:
    nodes = node.table("a table such as { cash = 500 }", MAX_BUDGETS)
    return {name: _budget(budget) for name, budget in nodes.items()}


def check_budget(node: Node, name: str, budgets: Collection[str]) -> None:
    if name not in budgets:
        fix = suggest(name, budgets) if budgets else "give its total there"
        node.refuse(f"{name!r} is not in [budgets]; {fix}")


def _budget(node: Node) -> float | Budget:
    if not node.is_table:
        return node.number(AMOUNT, 0)
    keys = node.fields(Budget, "a table")
    least = keys["min_return"]
    budget = Budget(
        total=keys["total"].number(AMOUNT, 0),
        every=keys["every"].one_of(PERIODS) if keys["every"].given else None,
        min_return=least.number("a reward per unit, of 0 or more", 0, 1e100)
        if least.given
        else 0.0,
    )
    return budget if budget.every or budget.min_return else budget.total
