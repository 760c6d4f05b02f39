"""What a replay or a frontier found, as sentences and table rows for the terminal and the page."""

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from almoner.campaign.file.spec import Better, direction
from almoner.report.page import cell

if TYPE_CHECKING:
    from almoner.offline.estimate.estimators import Estimate
    from almoner.offline.estimate.evaluate import Evaluation
    from almoner.offline.estimate.frontier import BudgetStep, Frontier, ToleranceStep
    from almoner.offline.groups import Rule
    from almoner.offline.logs.reader import Reading
    from almoner.offline.replay.result import Replay

TableRows = list[dict[str, Any]]


def replay_answer(result: "Replay") -> list[str]:
    own = result.policies["campaign"]
    answer = [
        f"Over {result.horizon:,} decisions, the campaign would have averaged "
        f"{rounded(own.reward, own.interval)} in “{result.reward_field}” per decision "
        f"(95% interval {span(own.interval)}).",
        *_lifts(result.lift, result.horizon, own.arms, result.better),
    ]
    answer += [
        f"It spent at most {cell(spent)} of the {cell(result.budgets[name])} in “{name}”."
        for name, spent in own.spent.items()
    ]
    return answer + [
        f"Spend per head of “{rule.budget}” in each group of “{rule.by}” stayed within "
        f"{rule.gap:.3g} of the overall figure; the tolerance is {rule.tolerance:.3g}."
        for rule in own.fairness
    ]


def frontier_answer(result: "Frontier") -> list[str]:
    own = result.campaign
    answer = [
        f"At its present budget, a policy learned from this log would average "
        f"{rounded(own.reward.value, own.reward.interval)} in “{result.reward_field}” per decision "
        f"(95% interval {span(own.reward.interval)}).",
        *_lifts(own.lift, result.horizon, own.arms, result.better),
    ]
    for name, curve in result.budgets.items():
        answer += _more_money(name, curve, own.budgets[name], result.reward_field, result.better)
    for rule, steps in zip(own.fairness, result.fairness, strict=True):
        answer.append(_price_of_fairness(rule, steps))
    return answer


def reading_notes(log: "Reading") -> list[str]:
    return [f"Used {log.used:,} of the {log.rows:,} rows in {log.name}.", *log.notes()]


def policy_rows(result: "Replay") -> TableRows:
    return [
        {"policy": name, "reward": of.reward, "95% interval": span(of.interval)}
        | {"worst run": of.worst_run}
        | {f"most spent: {budget}": spent for budget, spent in of.spent.items()}
        for name, of in result.policies.items()
    ]


def evaluation_rows(result: "Evaluation") -> TableRows:
    quantities = {"reward": result.reward} | {f"spend: {b}": of for b, of in result.spend.items()}
    return [
        {"method": method.replace("_", " ")}
        | {name: with_interval(getattr(of, method)) for name, of in quantities.items()}
        for method in ("doubly_robust", "self_normalised", "inverse_propensity")
    ]


def group_rows(rule: "Rule") -> TableRows:
    return [
        {
            "group": name,
            "share of people": f"{group.share:.1%}",
            "spend per head": group.spend,
            "treated": f"{group.treated:.1%}" if group.share else None,
            "reward": group.reward,
        }
        for name, group in rule.groups.items()
    ]


def budget_rows(name: str, curve: "list[BudgetStep]") -> TableRows:
    return [
        {
            "budget": step.total,
            "estimated spend": step.point.spent[name],
            "reward": with_interval(step.point.reward),
            "reward if blind": step.point.random.value,
            "worth of one more unit": step.worth and with_interval(step.worth),
        }
        for step in curve
    ]


def tolerance_rows(index: int, steps: "list[ToleranceStep]") -> TableRows:
    return [
        {
            "tolerance": step.tolerance if math.isfinite(step.tolerance) else "no rule",
            "gap": step.point.fairness[index].gap,
            "reward": with_interval(step.point.reward),
            "reward given up": with_interval(step.cost),
        }
        for step in steps
    ]


def rounded(value: float, interval: tuple[float, float]) -> str:
    """To two digits of the interval's width, since the rest is noise."""
    if not (width := interval[1] - interval[0]):
        return cell(value)
    return f"{value:z,.{max(1 - math.floor(math.log10(width / 2)), 0)}f}"


def span(interval: tuple[float, float]) -> str:
    return f"{rounded(interval[0], interval)} to {rounded(interval[1], interval)}"


def with_interval(estimate: "Estimate") -> str:
    value = rounded(estimate.value, estimate.interval)
    exact = estimate.interval[0] == estimate.interval[1]
    return value if exact else f"{value} ({span(estimate.interval)})"


def _lifts(
    lifts: Mapping[str, "Estimate"], horizon: int, arms: Iterable[str], better: Better
) -> list[str]:
    rivals = {
        "fallback": f"giving everyone the fallback (“{next(iter(arms))}”)",
        "random": "spending the same money blindly",
    }
    sentences = []
    for name, rival in rivals.items():
        lift, gain = lifts[name], lifts[name].times(direction(better))
        if gain.interval[0] > 0:
            total = float(f"{gain.value * horizon:.2g}")
            sentences.append(
                f"That beats {rival} by {with_interval(gain)}, "
                f"or about {total:,.12g} over {horizon:,} decisions."
            )
        elif gain.interval[1] < 0:
            sentences.append(f"That is worse than {rival}: the change is {with_interval(lift)}.")
        else:
            sentences.append(
                f"This log cannot tell that apart from {rival}: "
                f"the difference could be anything from {span(lift.interval)}."
            )
    return sentences


def _more_money(
    name: str, curve: "list[BudgetStep]", total: float, field: str, better: Better
) -> list[str]:
    index = [step.total for step in curve].index(total)
    if (worth := curve[index].worth) is None:
        return []
    raising = f"“{name}” from {cell(total)} to {cell(curve[index + 1].total)}"
    if worth.interval == (0, 0):
        return [f"Raising {raising} would change nothing: the policy has no use for more."]
    add = "add" if better == "higher" else "save"
    if worth.interval[0] > 0:
        return [f"Raising {raising} would {add} {with_interval(worth)} in “{field}” for each unit."]
    return [
        f"This log does not show that raising {raising} would help: "
        f"each unit could {add} anything from {span(worth.interval)} in “{field}”."
    ]


def _price_of_fairness(rule: "Rule", steps: "list[ToleranceStep]") -> str:
    cost = next(step.cost for step in steps if step.tolerance == rule.tolerance)
    keeping = f"Keeping “{rule.budget}” even across “{rule.by}”, to {rule.tolerance:.3g} per head,"
    if cost.interval == (0, 0):
        return f"{keeping} costs nothing: the best policy is already that even."
    if cost.interval[0] > 0:
        return f"{keeping} costs {with_interval(cost)} per decision."
    return f"{keeping} has no cost that this log can detect ({span(cost.interval)} per decision)."
