"""Where a live campaign stands, in words, tables and a page."""

import math
from collections.abc import Mapping, Sequence

from almoner.campaign.answers import Standing
from almoner.campaign.explain import ArmExplanation
from almoner.campaign.fairness import FairnessStatus
from almoner.campaign.limits.status import LimitStatus
from almoner.campaign.status import Status
from almoner.report import lift, status_charts
from almoner.report.findings import TableRows
from almoner.report.page import Page, Section, money, rough_money

# A cap is near from this share of it on.
_NEAR = 0.9
# Spend is off its pace when the share used differs by this much from the share of the way gone.
_OFF_PACE = 0.25


def alarms(status: Status) -> list[str]:
    """What needs someone's attention."""
    found = [*lift.harms(status), *status.notes]
    for name, budget in status.budgets.items():
        used, subject = (
            (budget.spent + budget.held) / (budget.total or math.nan),
            f"The {name} budget",
        )
        explained = any(note.startswith(subject) for note in status.notes)
        if abs(used - min(budget.progress, 1)) > _OFF_PACE and not explained:
            way = f"this {budget.every}'s" if budget.every else "its"
            found.append(
                f"{subject} is {used:.0%} used, after {budget.progress:.0%} of {way} decisions."
            )
    return found


def summary(status: Status) -> list[str]:
    uses = [
        f"{money(budget.spent)} of {money(budget.total)} {name} is spent"
        + (f" this {budget.every}" if budget.every else "")
        + (f" and {money(budget.held)} held" if budget.held else "")
        for name, budget in status.budgets.items()
    ]
    course = f"After {status.decisions:,} decisions"
    if status.horizon is not None:
        course += f", {status.progress:.0%} of the way through"
    return [*lift.findings(status), course + (f", {'; '.join(uses)}." if uses else ".")]


def prices(status: Status) -> list[str]:
    """What money buys at the margin, where it is short."""
    return [
        f"With more {name}, the model expects each further one gained in “{status.reward_field}” "
        f"to cost {rough_money(1 / budget.price)}."
        for name, budget in status.budgets.items()
        # The price at either end of a period says little of what money buys.
        if budget.price > 0 and status.counted and 0 < budget.spent < 0.99 * budget.total
    ]


def tables(status: Status) -> dict[str, TableRows]:
    """By title."""
    found = _budgets(status) | _limits(status) | _periods(status) | _decisions(status)
    for rule in status.fairness:
        found |= _groups(status, rule)
    found |= _movements(status) | _changes(status)
    return {title: rows for title, rows in found.items() if rows}


def status_page(status: Status, name: str, segments: Section | None = None) -> Page:
    """`segments` says who gets what."""
    sections = [
        Section("Money", prices(status), status_charts.spend_charts(status), _budgets(status)),
        Section("Limits", tables=_limits(status)),
        Section(
            "Results", lift.basis(status), status_charts.result_charts(status), _periods(status)
        ),
        Section("Decisions", (), status_charts.arm_charts(status), _decisions(status)),
        *filter(None, [segments]),
        *(_fairness(status, rule) for rule in status.fairness),
        Section("Movements", tables=_movements(status)),
        Section("Changes", tables=_changes(status)),
    ]
    filled = [s for s in sections if s.text or s.charts or any((s.tables or {}).values())]
    return Page(f"{name}: status", summary(status), filled, alarms=alarms(status))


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


def left(total: float, used: float) -> float:
    """Rounding is not shown: 0.3 less 0.1 and 0.2 leaves 0."""
    return 0.0 if math.isclose(used, total, rel_tol=1e-14) else total - used


def _budgets(status: Status) -> dict[str, TableRows]:
    return {
        "Budgets": [
            {
                "budget": name + (f", this {budget.every}" if budget.every else ""),
                "total": money(budget.total),
                "spent": money(budget.spent),
                "held": money(budget.held),
                "left": money(left(budget.total, budget.spent + budget.held)),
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


def _limits(status: Status) -> dict[str, TableRows]:
    rows = [
        {"limit": limit.name, "used": money(limit.used + limit.held), "stands": _stands(limit)}
        for limit in status.limits
    ]
    return {"Limits": sorted(rows, key=lambda row: not row["stands"])}


def _stands(limit: LimitStatus) -> str:
    """Blank unless it is near a bound."""
    used, cap = limit.used + limit.held, limit.at_most
    if cap is not None and limit.per and limit.met:
        return f"binds in {limit.binding:.0%} of requests" if limit.binding >= 1 - _NEAR else ""
    if cap is not None and used >= _NEAR * cap:
        room = left(cap, used)
        return f"{money(room)} left" if room > 0 else "past its cap" if room else "at its cap"
    if limit.at_least is not None and not limit.met:
        return "floor at risk" if limit.at_risk else "floor not reached yet"
    return ""


def _periods(status: Status) -> dict[str, TableRows]:
    return {"Results by period": lift.period_rows(status, status_charts.dated(status.periods))}


def _fairness(status: Status, rule: FairnessStatus) -> Section:
    text = (
        "The largest gap between a group's spend per head and everyone's is "
        f"{rough_money(rule.gap)}, and {rough_money(rule.tolerance)} is allowed. Going by who "
        f"really came, it is {rough_money(rule.observed_gap)}. All three are per decision planned. "
        f"The treated are those given more than “{next(iter(status.arms))}”."
    )
    heading = f"Fairness of {rule.budget} by {rule.by}"
    return Section(heading, [text, *lift.group_reasons(status, rule)], tables=_groups(status, rule))


def _groups(status: Status, rule: FairnessStatus) -> dict[str, TableRows]:
    title = (
        f"{rule.budget} by {rule.by}: a gap of {rough_money(rule.gap)}, "
        f"of {rough_money(rule.tolerance)} allowed"
    )
    return {
        title: [
            {
                "group": name,
                "declared share": f"{group.declared_share:.1%}",
                "observed share": f"{group.observed_share:.1%}",
                "spent": money(group.spent),
                "per head so far": money(group.spent / max(sum(group.arms.values()), 1)),
            }
            for name, group in rule.groups.items()
        ],
        f"Results by {rule.by}": lift.group_rows(status, rule),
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
