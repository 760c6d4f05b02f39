"""How far along a campaign and its budgets are, for its status."""

from almoner.campaign.file.spec import Every, Spec
from almoner.campaign.schedule.outlook import Outlook
from almoner.campaign.state import State

# Fewer decisions than this show no pace.
_TELLING = 200


def progress(state: State, now: float, budgets: list[float]) -> float:
    """The share gone of the time to the end, or of the horizon, or else of the longest period."""
    spec = state.spec
    if spec.end is None:
        return state.rounds / spec.horizon if spec.horizon else min(budgets, default=0.0)
    started = spec.start.timestamp() if spec.start else state.started
    end, started = spec.end.timestamp(), now if started is None else started
    return max(now - started, 0.0) / (end - started) if max(now, started) < end else 1.0


def share_gone(state: State, outlook: Outlook | None, budget: int, every: Every | None) -> float:
    """Of the requests that a budget must last for."""
    books = state.engine.allocator.books
    come = books.bands.age(budget, books.rounds)
    coming = outlook.ahead(every).requests - 1 if outlook else max(books.horizon - books.rounds, 0)
    return come / (come + coming) if come else 0.0


def lagging(state: State, budget: int, gone: float) -> bool:
    """Whether a budget is used at under half its pace."""
    books = state.engine.allocator.books
    used = books.totals.spent.value(budget) + books.totals.pending[budget]
    telling = books.bands.age(budget, books.rounds) > _TELLING
    return bool(telling and used < books.totals.constraints.caps[budget] * gone / 2)


def remarks_on_dates(spec: Spec, now: float) -> list[str]:
    if spec.end is not None and spec.end.timestamp() <= now:
        return [
            f"The campaign's end, {spec.end:%Y-%m-%d %H:%M}, has passed, so what is left of its "
            "budgets is no longer paced. Move `end` if it is to go on."
        ]
    if spec.start is not None and now < spec.start.timestamp():
        return [
            f"The campaign starts on {spec.start:%Y-%m-%d %H:%M}. Decisions before then are paid "
            "for, but do not set the pace."
        ]
    return []
