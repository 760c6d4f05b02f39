"""A campaign set beside a log, for the studies that have no clock."""

from typing import Any

import numpy as np

from almoner.campaign.file.spec import Spec
from almoner.campaign.limits.meter import Meter
from almoner.campaign.limits.status import describe
from almoner.campaign.schedule.calendar import Calendar
from almoner.campaign.schedule.span import Span, needs_clock
from almoner.campaign.state import State
from almoner.compiled import Flags, Floats, Ints
from almoner.offline.logs.exports import requests_per_second
from almoner.offline.logs.joined import read_logs
from almoner.offline.openings import open_arms


class Pooled:
    """The money of all periods is pooled, and so is each shared limit.

    `state` has no limits. An export tells how many requests a period brings. Otherwise the horizon
    does, or else the log's rows.
    """

    def __init__(self, spec: Spec, source: Any) -> None:
        self.state = State(spec)
        self.log, span = read_logs(self.state, source), Span.of(spec)
        horizon, self.warnings = spec.horizon or len(self.log), list[str]()
        rate = requests_per_second(self.log.tables, spec) if needs_clock(spec) else None
        if rate is not None and spec.horizon and not all(b.every for b in spec.terms.values()):
            span = Span(span.start, span.start + spec.horizon / rate)
        elif rate is not None:
            horizon = max(round(rate * (span.end - span.start)), 1)
        self._bounds = list[tuple[Meter, Flags, float, float]]()
        if spec.limits:
            self._pool_limits(spec, span, horizon)
        if spec.scheduled:
            self.state = State(span.summed(spec, horizon))
        if spec.renews:
            days = (span.end - span.start) / 86_400
            how = "as in the export" if rate else "set `horizon` to their number if that is wrong"
            self.warnings.append(
                f"{horizon:,} requests are taken to come in {days:.0f} days; {how}."
            )
        self.open = open_arms(self.state, self.log.rows)
        if spec.limits and self.log.chances is not None:
            # An export shows where limits closed an arm, which is how they would fall again.
            self.open[:, 1:] &= self.log.chances[:, 1:] != 0

    def with_limits(self, rows: Ints, costs: Floats, budgets: Floats) -> tuple[Floats, Floats]:
        """These rows' costs and the budgets per decision, with a budget more for each bound.

        A floor on use is a cap on what falls short of the largest use.
        """
        columns, caps = [costs], list(budgets)
        for meter, counted, sign, bound in self._bounds:
            uses = np.outer(counted[rows], meter.arms) * 1.0
            uses *= 1.0 if meter.budget is None else costs[:, :, meter.budget]
            top = max(uses.max(), bound) * (sign < 0)
            columns.append((top + sign * uses)[:, :, None])
            caps.append(top + sign * bound)
        return (np.concatenate(columns, axis=2) if self._bounds else costs), np.array(caps)

    def _pool_limits(self, spec: Spec, span: Span, horizon: int) -> None:
        for index, limit in enumerate(spec.limits):
            if limit.per or not all(t.has(f) for t in self.log.tables for f in limit.where):
                live = self.log.chances is not None
                obeyed = "it is obeyed only as it fell in the export" if live else "it is left out"
                why = f"kept for each {limit.per}" if limit.per else "on a field that the log lacks"
                self.warnings.append(f"limits[{index}] ({describe(limit)}) is {why}, so {obeyed}.")
                continue
            counted = np.ones(len(self.log), np.bool_)
            for field, values in limit.where.items():
                codes = [table.codes(field, values, aliased=True) for table in self.log.tables]
                counted &= np.concatenate(codes) >= 0
            meter, share = Meter(limit, spec, Calendar(None)), span.times(spec, limit) / horizon
            for sign, bound in (1.0, limit.at_most), (-1.0, limit.at_least or None):
                if bound is not None:
                    self._bounds.append((meter, counted, sign, bound * share))
