"""A status in Prometheus's format. It comes from the store, so every worker reports the same."""

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from almoner.campaign.status import Status

_BUDGET = {
    "total": "The cap",
    "spent": "What is spent",
    "held": "The worst case of unsettled costs",
    "price": "The reward asked of one unit",
    "over_cap": "1 if the budget is past its cap",
    "blocked_by_holds": "1 if holds alone mask an arm",
    "overruns": "Reported costs above their max",
}
_PARITY = {
    "gap": "The largest gap in spend per head",
    "tolerance": "The gap allowed",
    "over_cap": "1 if the gap is past its tolerance",
    "drifted": "1 if groups come in other shares than declared",
}


def metrics(status: Status) -> bytes:
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace="almoner", registry=registry)

    gauge("decisions", "Decisions made").set(status.decisions)
    gauge("progress", "The share gone of the horizon, or of the time").set(status.progress)
    standing = gauge("standing", "Decisions by how they stand", "standing")
    for name in ("observed", "waiting", "expired", "cancelled"):
        standing.labels(name).set(getattr(status, name))
    given = gauge("given", "Decisions by arm, less those cancelled", "arm")
    for arm, count in status.arms.items():
        given.labels(arm).set(count)
    if status.mean_reward is not None:
        gauge("mean_reward", "The mean outcome of decisions that are old enough").set(
            status.mean_reward
        )
    if status.lift is not None:
        lift = gauge("lift", "The lift over the holdout, and its 95% interval's ends", "figure")
        figures = status.lift.estimate, *status.lift.interval
        for name, figure in zip(("estimate", "low", "high"), figures, strict=True):
            lift.labels(name).set(figure)
    for field, meaning in _BUDGET.items():
        family = gauge(f"budget_{'cap' if field == 'total' else field}", meaning, "budget")
        for name, budget in status.budgets.items():
            family.labels(name).set(getattr(budget, field))
    for field, meaning in _PARITY.items():
        family = gauge(f"parity_{field}", meaning, "budget", "by")
        for rule in status.fairness:
            family.labels(rule.budget, rule.by).set(getattr(rule, field))
    return generate_latest(registry)
