"""Where a live campaign stands, in words, tables and a page."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from almoner.campaign.answers import Standing
from almoner.campaign.explain import ArmExplanation
from almoner.campaign.status import FairnessStatus, Status
from almoner.report.page import Chart, Page, Section, cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TableRows = list[dict[str, Any]]

_MOST_BARS = 20


def summary(status: Status) -> list[str]:
    uses = [
        f"{money(budget.spent)} of {money(budget.total)} {name} is spent"
        + (f" and {money(budget.held)} held" if budget.held else "")
        for name, budget in status.budgets.items()
    ]
    lines = [
        f"After {status.decisions:,} decisions, {status.progress:.0%} of the way through"
        + (f", {'; '.join(uses)}." if uses else ".")
    ]
    if status.mean_reward is None:
        lines.append("No outcome has come in yet.")
    else:
        resolved = status.observed + status.expired
        lines.append(
            f"The mean reward is {cell(status.mean_reward)}, over {resolved:,} outcomes"
            + (f", {status.expired:,} of them assumed at expiry." if status.expired else ".")
        )
    if lift := status.lift:
        low, high = lift.interval
        lines.append(
            f"Against the random holdout, the lift is {lift.estimate:+.3g} a decision "
            f"(95% interval {low:+.3g} to {high:+.3g}; "
            f"{lift.served:,} served, {lift.held_out:,} held out)."
            + (" Lower is better." if lift.better == "lower" else "")
            + (" That could still be chance." if low <= 0 <= high else "")
        )
    return lines


def tables(status: Status) -> dict[str, TableRows]:
    """By title."""
    found = _budgets(status) | _decisions(status)
    for rule in status.fairness:
        found |= _groups(rule)
    found |= _movements(status) | _changes(status)
    return {title: rows for title, rows in found.items() if rows}


def status_page(status: Status, name: str) -> Page:
    sections = [Section("Decisions", (), [_arms_chart(status)], _decisions(status))]
    if status.budgets:
        text = (
            "Held is the worst case of costs that are not yet settled. The price is the reward "
            "that one more unit is expected to earn or, where lower is better, to take off."
        )
        sections.insert(0, Section("Money", [text], [_money_chart(status)], _budgets(status)))
    for rule in status.fairness:
        text = (
            f"The largest gap between a group's spend per head and everyone's is {cell(rule.gap)}, "
            f"and {cell(rule.tolerance)} is allowed. Going by who really came, it is "
            f"{cell(rule.observed_gap)}. All three are per decision of the whole horizon."
        )
        heading = f"Fairness of {rule.budget} by {rule.by}"
        sections.append(Section(heading, [text], [_groups_chart(rule)], _groups(rule)))
    if status.movements:
        sections.append(Section("Movements", tables=_movements(status)))
    if status.changes:
        sections.append(Section("Changes", tables=_changes(status)))
    return Page(f"{name}: status", summary(status), sections, status.notes)


def explanation_rows(arms: Mapping[str, ArmExplanation]) -> TableRows:
    return [
        {"arm": name, "probability": arm.probability, "expected reward": arm.expected_reward}
        | {f"expected cost in {budget}": money(cost) for budget, cost in arm.expected_cost.items()}
        | {"price": arm.price}
        | ({"closed because": arm.masked} if arm.masked else {})
        for name, arm in arms.items()
    ]


def history_rows(history: Sequence[Standing]) -> TableRows:
    return [
        {"when": f"{step.at:%Y-%m-%d %H:%M:%S} UTC", "status": step.status, "reward": step.reward}
        | {
            f"{budget} {what}": money(amount)
            for what, amounts in (
                ("spent", step.spent),
                ("held", step.held),
                ("billed", step.costs),
            )
            for budget, amount in amounts.items()
        }
        for step in history
    ]


def money(amount: float) -> str:
    """Money keeps its cents, however large it is."""
    return f"{amount:,.2f}".removesuffix(".00") if abs(amount) >= 1 else f"{amount:.4g}"


def left(total: float, used: float) -> float:
    """Rounding is not shown: 0.3 less 0.1 and 0.2 leaves 0."""
    return 0.0 if math.isclose(used, total, rel_tol=1e-14) else total - used


def _budgets(status: Status) -> dict[str, TableRows]:
    return {
        "Budgets": [
            {
                "budget": name,
                "total": money(budget.total),
                "spent": money(budget.spent),
                "held": money(budget.held),
                "left": money(left(budget.total, budget.spent + budget.held)),
                "price": budget.price,
            }
            for name, budget in status.budgets.items()
        ]
    }


def _decisions(status: Status) -> dict[str, TableRows]:
    given = max(sum(status.arms.values()), 1)
    standings = {
        "with an outcome": status.observed - status.late,
        "with a late outcome": status.late,
        "waiting": status.waiting,
        "expired": status.expired,
        "cancelled": status.cancelled,
    }
    return {
        "Arms": [
            {"arm": arm, "given": count, "share": f"{count / given:.1%}"}
            for arm, count in status.arms.items()
        ],
        "Outcomes": [{"decisions": name, "count": n} for name, n in standings.items() if n],
    }


def _groups(rule: FairnessStatus) -> dict[str, TableRows]:
    title = (
        f"{rule.budget} by {rule.by}: a gap of {cell(rule.gap)} over the whole horizon, "
        f"of {cell(rule.tolerance)} allowed"
    )
    per_head = _per_head(rule)
    return {
        title: [
            {
                "group": name,
                "declared share": f"{group.declared_share:.1%}",
                "observed share": f"{group.observed_share:.1%}",
                "spent": money(group.spent),
                "per head so far": money(per_head[name]),
            }
            for name, group in rule.groups.items()
        ]
    }


def _movements(status: Status) -> dict[str, TableRows]:
    kinds = {"results": "everyone's results, with", "arm": "results of", "feature": "values of"}
    return {
        "What has moved": [
            {
                "what": f"{kinds[moved.what]} {moved.name}"
                + f" ({moved.level})" * bool(moved.level),
                "since about": f"{moved.since:%Y-%m-%d %H:%M} UTC",
                "after": moved.after_decisions,
            }
            | dict(zip(("from", "to"), moved.figures(), strict=True))
            for moved in status.movements
        ]
    }


def _changes(status: Status) -> dict[str, TableRows]:
    return {
        "Changes to the campaign": [
            {"change": setting, "when": f"{c.at:%Y-%m-%d %H:%M} UTC", "after": c.after_decisions}
            for c in status.changes
            for setting in c.settings
        ]
    }


def _per_head(rule: FairnessStatus) -> dict[str, float]:
    return {name: g.spent / max(sum(g.arms.values()), 1) for name, g in rule.groups.items()}


def _bars(values: Mapping[str, float], label: str) -> tuple["Figure", "Axes", Sequence[str]]:
    """A bar for each of the largest values, in their own order; and the names of those."""
    from almoner.plots.style import COLOURS, literal, panels

    largest = set(sorted(values, key=lambda name: -values[name])[:_MOST_BARS])
    names = [name for name in values if name in largest]
    figure, (axes,) = panels(1)
    figure.set_size_inches(5, 0.9 + 0.35 * len(names))
    axes.barh(range(len(names)), [values[name] for name in names], 0.6, color=COLOURS[0])
    axes.set_yticks(range(len(names)), [literal(name[:24]) for name in names])
    axes.set(xlabel=literal(label), ylim=(len(names) - 0.4, -0.6), xlim=(0, None))
    axes.grid(False, axis="y")
    return figure, axes, names


def _money_chart(status: Status) -> Chart:
    from almoner.plots.style import COLOURS, REFERENCE, legend

    scales = {name: 100 / b.total if b.total else 0.0 for name, b in status.budgets.items()}
    spent = {name: b.spent * scales[name] for name, b in status.budgets.items()}
    figure, axes, names = _bars(spent, "% of the budget")
    held, starts = [status.budgets[n].held * scales[n] for n in names], [spent[n] for n in names]
    holds = axes.barh(range(len(names)), held, 0.6, left=starts, color=COLOURS[4])
    pace = axes.axvline(min(100 * status.progress, 100), **REFERENCE, clip_on=False)
    axes.set_xlim(0, max(100, *map(sum, zip(held, starts, strict=True))))
    legend(figure, [(axes.patches[0], "spent"), (holds[0], "held"), (pace, "even pace")])
    return Chart(figure, "How much of each budget is used, against an even pace.")


def _arms_chart(status: Status) -> Chart:
    return Chart(_bars(status.arms, "decisions")[0], "How often each arm was given.")


def _groups_chart(rule: FairnessStatus) -> Chart:
    figure = _bars(_per_head(rule), f"{rule.budget[:40]} per head")[0]
    return Chart(figure, "What was spent on each person who came, by group.")
