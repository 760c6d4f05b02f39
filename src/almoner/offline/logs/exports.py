"""What the export of a live campaign says beyond any other log."""

import numpy as np
from numpy.typing import NDArray

from almoner.campaign.batches.sheets import STATUS
from almoner.campaign.file.spec import Spec
from almoner.campaign.schedule.calendar import Calendar
from almoner.errors import InputError
from almoner.offline.draft.dependence import differs_by_arm
from almoner.offline.estimate.estimators import BEYOND_CHANCE, Floats, Ints
from almoner.tables.table import Table
from almoner.tables.times import read_times

MARKS = ("round", "holdout")
_TIME, _DAY = "decided_at", 86_400
# Without [wait], this share more may go unreported than among the oldest decisions.
_NEVER_REPORTED = 0.01


def export_columns(spec: Spec) -> list[str]:
    return [*MARKS, STATUS, _TIME, *_chance_columns(spec)]


def every_chance(table: Table, spec: Spec) -> Floats | None:
    """Each row's probability of each arm, NaN in a row that does not say, or None if none does."""
    columns = _chance_columns(spec)
    if not table.has(columns[0]):
        return None
    chances = np.column_stack(
        [
            table.numbers(name) if table.has(name) else np.full(len(table), np.nan)
            for name in columns
        ]
    )
    for row, arm in np.argwhere((chances < 0) | (chances > 1))[:1]:
        raise InputError(
            f"{table.where(row)}, {columns[arm]}: {chances[row, arm]:g} is not a probability; "
            "export the log again"
        )
    said = ~np.isnan(chances[:, :1])
    return np.where(said, np.nan_to_num(chances), np.nan) if said.any() else None


def requests_per_second(tables: list[Table], spec: Spec) -> float | None:
    """By the last export among these, if it spans days. Its last lasts as long as the others."""
    for table in reversed(tables):
        if table.has(_TIME) and table.has("round") and table.filled("round").any():
            live, calendar = table.take(table.filled("round")), Calendar(spec.timezone)
            days = np.unique([calendar.hour(at) // 24 for at in read_times(live, _TIME, None)])
            if len(days) > 1:
                seconds = np.ptp(days) * len(days) / (len(days) - 1) * _DAY
                return float((np.ptp(live.numbers("round")) + 1) / seconds)
    return None


def too_recent(table: Table, spec: Spec) -> NDArray[np.bool_]:
    """The decisions from where outcomes are still coming in. Quick ones are unlike the rest.

    With [wait], that is from the first that waits. Without, some outcomes may never come, so it is
    from where more wait than among the oldest: the low point of a cumulative sum (Page 1954).
    """
    rounds = table.numbers("round")
    order = np.argsort(rounds)[: np.isfinite(rounds).sum()]
    waiting, usual = _standing(table, "waiting")[order], 1 / (len(order) + 1)
    if spec.wait is None:
        oldest = waiting[: len(order) // 10 + 1]
        usual = oldest.mean() + 2 * oldest.std() / np.sqrt(len(oldest)) + _NEVER_REPORTED
    settled = np.append(0.0, (waiting - usual).cumsum()).argmin() if usual < 0.5 else 0
    late: NDArray[np.bool_] = rounds > rounds[order[:settled]].max(initial=-np.inf)
    return late


def check_unreported(table: Table, spec: Spec, arms: Ints, old: NDArray[np.bool_]) -> None:
    """Old decisions with no outcome are left out, which is fair only if the arm had no part in it.

    If it had none, those decisions drew each arm about as often as their chances say.
    """
    rows = np.flatnonzero(_standing(table, "waiting") & old & (arms >= 0))
    if not len(rows) or (chances := every_chance(table.take(rows), spec)) is None:
        return
    excess = np.nansum((arms[rows, None] == np.arange(len(spec.arms))) - chances, axis=0)
    beyond = excess / (np.sqrt(np.nansum(chances * (1 - chances), axis=0)) + 1)
    if beyond.max() > BEYOND_CHANCE:
        raise InputError(
            f"{table.name}: outcomes go unreported more often after "
            f"{list(spec.arms)[beyond.argmax()]!r}, so those rows cannot be left out; "
            "report them, or add [wait] to say what silence means"
        )


def count_cancelled(table: Table, spec: Spec, arms: Ints, outcomes: Floats) -> int:
    """Give cancelled decisions the outcome of silence, and return how many there were.

    Leaving them out would flatter an arm whose no-shows are cancelled.
    """
    cancelled = _standing(table, "cancelled") & np.isnan(outcomes)
    from_zero = spec.reward.better == "higher" and (spec.reward.range or (0, 1))[0] == 0
    if spec.wait is not None or from_zero:
        outcomes[cancelled] = spec.wait.reward if spec.wait else 0.0
        return int(cancelled.sum())
    if cancelled.any() and differs_by_arm(cancelled.astype(np.int64), arms):
        raise InputError(
            f"{table.name}: some arms were cancelled more often than others, so those rows cannot "
            f"be left out; fill in their {spec.reward.field}, or set reward under [wait]"
        )
    return 0


def _standing(table: Table, standing: str) -> NDArray[np.bool_]:
    return table.codes(STATUS, [standing]) == 0 if table.has(STATUS) else np.zeros(len(table), bool)


def _chance_columns(spec: Spec) -> list[str]:
    return [f"probability_of_{name}" for name in spec.arms]
