"""The totals of budgets that renew, and of their parity rules: one set for each period."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from almoner.budget.pacer import Books
from almoner.campaign.file.spec import Every, Spec
from almoner.campaign.schedule.calendar import Calendar
from almoner.compiled import Floats, Ints


class Periods:
    """The books are open at one period of each length. The others' totals lie here.

    So a cost is booked to its decision's period by the same step, however late it settles.
    """

    def __init__(self, spec: Spec, calendar: Calendar, books: Books) -> None:
        self._calendar, self._books = calendar, books
        self._budgets: dict[Every, list[int]] = {}
        for index, budget in enumerate(spec.terms.values()):
            if budget.every:
                self._budgets.setdefault(budget.every, []).append(index)
        self._open = dict.fromkeys(self._budgets, 0)
        self._closed: dict[Every, dict[int, Floats]] = {every: {} for every in self._budgets}
        self._cells = {every: list(self._find_cells(every)) for every in self._budgets}

    def numbers(self, at: float) -> list[int]:
        return [self._calendar.period(at, every).number for every in self._open]

    def turn_to(self, at: float) -> None:
        for every, was in self._open.items():
            if (number := self._calendar.period(at, every).number) == was:
                continue
            cells, closed = self._cells[every], self._closed[every]
            if (totals := np.concatenate([array[own] for array, own in cells])).any():
                closed[was] = totals
            totals, start = closed.pop(number, np.zeros(len(totals))), 0
            for array, own in cells:
                array[own], start = totals[start : start + len(own)], start + len(own)
            self._open[every] = number
            self._books.bands.derive()

    def snapshot(self) -> dict[str, NDArray[Any]]:
        arrays = {}
        for every, closed in self._closed.items():
            arrays[f"periods.{every}.numbers"] = np.array([self._open[every], *closed], np.int64)
            arrays[f"periods.{every}.totals"] = np.array(list(closed.values()), np.float64)
        return arrays

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        for every in self._open:
            self._open[every], *numbers = snapshot[f"periods.{every}.numbers"].tolist()
            self._closed[every] = dict(
                zip(numbers, snapshot[f"periods.{every}.totals"], strict=True)
            )

    def _find_cells(self, every: Every) -> Iterator[tuple[Floats, Ints]]:
        """Each array of the books, and its entries that start afresh with such a period."""
        totals, budgets = self._books.totals, np.array(self._budgets[every])
        constraints = np.flatnonzero(np.isin(totals.constraints.source, budgets))
        for _, part, name in (*totals.leaves(), *self._books.bands.leaves()):
            array = getattr(part, name)
            yield array, constraints if len(array) == len(totals.gross) else budgets
