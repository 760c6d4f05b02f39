"""The status page's charts. Each is left out while it would say nothing."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from almoner.campaign.lift.results import Period, Stretch
from almoner.campaign.status import Status
from almoner.report.lift import lift_label, scaled
from almoner.report.page import Chart

_MOST_BUDGETS = 6


def dated(runs: Sequence[Period | Stretch]) -> bool:
    """Whether dates tell these apart. If not, they go by the count of decisions."""
    return len({run.end.date() for run in runs}) > max(len(runs) / 2, 1)


def spend_charts(status: Status) -> list[Chart]:
    from almoner.plots.status import plot_spend

    names = [name for name, budget in status.budgets.items() if budget.total]
    return [
        Chart(
            plot_spend(
                _ends(status.timeline),
                [*accumulate((run.spent[name] for run in status.timeline), initial=0.0)],
                [*accumulate((run.planned[name] for run in status.timeline), initial=0.0)],
                name,
            ),
            f"Spend of {name} without holds, by when it was decided, against an even pace.",
        )
        for name in names[:_MOST_BUDGETS]
        if len(status.timeline) > 1
    ]


def result_charts(status: Status) -> list[Chart]:
    from almoner.plots.status import plot_lifts, plot_rewards

    if len(periods := status.periods) < 2:
        return []
    edges, field, lifts = _edges(periods), status.reward_field, [p.lift for p in periods]
    if sum(lift is not None for lift in lifts) < 2:
        means = [math.nan if p.mean_reward is None else p.mean_reward for p in periods]
        figure = plot_rewards(edges, {"everyone": means}, field, status.rate)
        return [Chart(figure, f"“{field}” in each period.")]
    levels = {
        "served": [lift.baseline + lift.estimate if lift else math.nan for lift in lifts],
        "held out": [lift.baseline if lift else math.nan for lift in lifts],
    }
    return [
        Chart(plot_rewards(edges, levels, field, status.rate), f"“{field}” in each period."),
        Chart(
            plot_lifts(edges, [scaled(status, lift) for lift in lifts], lift_label(status)),
            "The lift in each period, with its 95% interval.",
        ),
    ]


def arm_charts(status: Status) -> list[Chart]:
    from almoner.plots.status import plot_arms

    if len(status.timeline) < 2 or sum(map(bool, status.arms.values())) < 2:
        return []
    counts = {arm: [run.arms[arm] for run in status.timeline] for arm in status.arms}
    return [Chart(plot_arms(_edges(status.timeline), counts), "What was given, over time.")]


def _ends(runs: Sequence[Stretch]) -> list[Any]:
    return [runs[0].start, *(run.end for run in runs)] if dated(runs) else _edges(runs)


def _edges(runs: Sequence[Period | Stretch]) -> list[Any]:
    """A run lasts until the next begins, so a batch that took a moment has its week."""
    if not dated(runs):
        return [*accumulate((run.decisions for run in runs), initial=0)]
    starts = [run.start for run in runs]
    batch = runs[-1].end - starts[-1] < (starts[-1] - runs[-2].end)
    return [*starts, starts[-1] + (starts[-1] - starts[-2]) if batch else runs[-1].end]
