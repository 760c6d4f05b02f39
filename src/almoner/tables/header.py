"""Telling column names and data from titles, units and totals, in text files and sheets."""

import re
from collections.abc import Sequence
from statistics import median_high

from almoner.errors import InputError
from almoner.tables.labels import label_key

SEARCHED_ROWS = 60

Row = Sequence[str]
Wanted = frozenset[str] | None  # the label keys of the columns to load; None for all

_NUMBER = re.compile(r"\s*-?[0-9][0-9.,]*\s*")
_UNIT = re.compile(r"-+|\(\D+\)|\[\D+\]")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|```", re.IGNORECASE)


def is_wanted(title: str, wanted: Wanted) -> bool:
    return bool(title.strip()) and (wanted is None or label_key(title) in wanted)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def count_wanted(row: Row, wanted: Wanted) -> int:
    return len(wanted.intersection(map(label_key, row))) if wanted else 0


def find_header(rows: Sequence[Row], wanted: Wanted) -> int | None:
    """The row that names most of the wanted columns, or else the first of the usual width."""
    widths = {index: width for index, row in enumerate(rows) if (width := _width(row))}
    if not widths:
        return None
    best = max(widths, key=lambda index: (count_wanted(rows[index], wanted), widths[index]))
    if count_wanted(rows[best], wanted):
        return best
    usual = median_high(widths.values())
    first = next(index for index, width in widths.items() if width >= usual)
    # Numbers mean that this is data already, wider than the names above it.
    if any(map(is_number, rows[first])) and widths.get(first - 1, 0) > 1:
        return first - 1
    return first


def check_header(name: str, index: int, row: Row, wanted: Wanted) -> None:
    if not count_wanted(row, wanted) and all(is_number(cell) for cell in row if cell):
        raise InputError(
            f"{name}, row {index + 1}: numbers stand where column names should; add a header row"
        )


def check_first_row(name: str, row: int, cells: Row) -> None:
    if (filled := _filled(cells)) and all(map(_UNIT.fullmatch, filled)):
        raise InputError(f"{name}, row {row}: {filled[0]!r} is a unit, not data; delete this row")


def check_last_row(name: str, row: int, last_rows: Sequence[Row]) -> None:
    """Refuse a closing total, unless rows above show its label to be an ordinary value."""
    *above, label = (next(iter(_filled(cells)), "") for cells in last_rows)
    if _TOTAL.fullmatch(label) and label not in above:
        raise InputError(f"{name}, row {row}: {label!r} starts a footer, not data; delete this row")


def _filled(cells: Row) -> list[str]:
    return [cell.strip() for cell in cells if cell and cell.strip()]


def _width(row: Row) -> int:
    """The filled cells. The first counts even if blank, as it is above an unnamed index."""
    rest = sum(bool(cell.strip()) for cell in row[1:])
    return rest + 1 if rest or (row and row[0].strip()) else 0
