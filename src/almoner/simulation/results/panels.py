"""Which panels describe a result."""

from almoner.plots.simulation import Panel
from almoner.policies.budgeted import Budgeted
from almoner.simulation.results.result import Result

_MOST_BUDGETS = 4


def panels_of(result: Result) -> list[Panel]:
    problem = result.problem
    budgets = list(enumerate(problem.budget_names))[:_MOST_BUDGETS]
    panels = [Panel("Regret", "regret", "Mean regret, with its 95% interval."), *_bounds(result)]
    for index, name in budgets:
        level = "cap", problem.totals(result.horizon)[index]
        panels.append(Panel(f"Spent: {name}", f"spent {name}", "Mean spend so far.", level))
    if problem.parity:
        caption = "How far the total on one group, over its share, is from the total on all."
        cap = max(rule.tolerance for rule in problem.parity) * result.horizon
        panels.append(Panel("Imbalance between groups", "imbalance", caption, ("cap", cap)))
    # A blind policy's prices are not in units of reward.
    blind = [str(name) for name, policy in result.policies.items() if _is_blind(policy)]
    for index, name in budgets:
        caption = "The reward that a policy asks of one unit of the budget."
        level = "best", problem.optimum.prices[index]
        panels.append(Panel(f"Price: {name}", f"price {name}", caption, level, left_out=blind))
    return panels


def _is_blind(policy: object) -> bool:
    return isinstance(policy, Budgeted) and bool(policy.settings.get("blind"))


def _bounds(result: Result) -> list[Panel]:
    upper = {name: bound for name, bound in result.upper_bounds().items() if bound.any()}
    lower = result.lower_bound()
    if lower is not None and not lower.any():
        lower = None
    caption = "Regret beside what is proven. The lower rate binds only as the horizon grows."
    panel = Panel("Regret and its bounds", "regret", caption, upper=upper, lower=lower)
    return [panel] if upper or lower is not None else []
