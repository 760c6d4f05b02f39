"""A replay of a campaign that has periods or limits, and so needs a clock and the rows' keys."""

from collections.abc import Callable

import numpy as np

from almoner.campaign.dry_run import DryRun
from almoner.campaign.file.spec import Spec
from almoner.campaign.ledger.events import Event
from almoner.campaign.schedule.span import Span
from almoner.campaign.state import State
from almoner.offline.estimate.estimators import Floats, Ints
from almoner.offline.logs.log import Log


class ClockedRuns:
    """Without the rows' own `times`, the horizon's decisions come evenly over the span."""

    def __init__(self, spec: Spec, log: Log, span: Span, times: Floats | None) -> None:
        self._log, self._span, self._times, self._horizon = log, span, times, spec.planned
        self._states = {"campaign": State(spec), "random": State(spec, blind=True)}
        self.limited = bool(spec.limits)
        records = self._states["campaign"].records
        self._keys = [key for table in log.tables for key in records.read_table_keys(table)]

    def match(
        self, name: str, order: Ints, path: tuple[int, int], stopped: Callable[[], bool]
    ) -> tuple[Ints, bool]:
        """The rows whose arm the policy drew too, and whether any found every arm closed.

        A request that is refused takes its turn as often as one that is served would.
        """
        log, run, matched = self._log, DryRun(self._states[name], *path), list[int]()
        luck, refused = np.random.default_rng([*path, 1]).random(len(order)), 0.0
        waiting: list[tuple[Event, int]] = []
        for index, draw in zip(order.tolist(), luck.tolist(), strict=True):
            if (turn := len(matched) + refused) >= self._horizon or stopped():
                break
            now = self._span.at((turn + 0.5) / self._horizon)
            now = now if self._times is None else float(self._times[index])
            while waiting and log.units[waiting[0][1]] != log.units[index]:
                event, row = waiting.pop(0)
                run.observe(event, float(log.outcomes[row]), log.reported[row], now)
            ticket, chances = run.weigh(log.rows[index].tobytes(), self._keys[index], now)
            refused += 0.0 if chances.any() else 1 / len(chances)
            if log.arms[index] >= 0 and draw < chances[log.arms[index]]:
                waiting.append((run.give(ticket, int(log.arms[index])), index))
                matched.append(index)
        return np.array(matched, np.int64), refused > 0
