"""Excel workbooks."""

from functools import partial
from typing import NamedTuple

import fastexcel
import polars as pl
import polars.selectors as cs

from almoner.errors import InputError
from almoner.tables.extents import check_extents
from almoner.tables.header import (
    SEARCHED_ROWS,
    Row,
    Wanted,
    check_first_row,
    check_header,
    check_last_row,
    count_wanted,
    find_header,
    is_number,
    is_wanted,
)
from almoner.tables.labels import label_key
from almoner.tables.streams import DAMAGED
from almoner.tables.table import ROW, Table


class _Sheet(NamedTuple):
    name: str
    header_index: int
    titles: Row
    height: int
    has_numbers: bool

    @property
    def names(self) -> set[str]:
        return {label_key(title) for title in self.titles if title.strip()}

    @property
    def rows(self) -> int:
        return self.height - self.header_index - 1


def read_spreadsheet(name: str, data: bytes, wanted: Wanted) -> Table:
    """The visible sheet that names most of the wanted columns; or the first with numbers."""
    try:
        check_extents(name, data)
        book = fastexcel.read_excel(data)
        found = [top for sheet in book.sheet_names if (top := _top(book, sheet, wanted))]
        if not found:
            raise InputError(f"{name}: every sheet is empty; save the data again")
        sheet = max(
            found, key=lambda s: (count_wanted(s.titles, wanted), len(s.names) > 1, s.has_numbers)
        )
        for other in found:
            if other is not sheet and _continues(other, sheet, wanted):
                raise InputError(
                    f"{name}: the sheets {sheet.name!r} and {other.name!r} both hold such rows; "
                    "put them all in one sheet, or hide or delete the sheet that is not meant"
                )
        check_header(name, sheet.header_index, sheet.titles, wanted)
        cells = _body(book, sheet)
    except (fastexcel.FastExcelError, *DAMAGED):
        raise InputError(f"{name}: not a readable workbook; save it again as xlsx") from None
    return _table(
        name if len(found) == 1 else f"{name}, sheet {sheet.name!r}", sheet, cells, wanted
    )


def _body(book: fastexcel.ExcelReader, sheet: _Sheet) -> pl.DataFrame:
    """Read again below the header, so that numbers arrive as numbers with all their digits."""
    below = sheet.header_index + 1
    load = partial(book.load_sheet, header_row=None, skip_rows=below, schema_sample_rows=None)
    try:
        return load(sheet.name).to_polars()
    except fastexcel.UnsupportedColumnTypeCombinationError:  # Such as durations among words.
        texts = load(sheet.name, dtypes="string").to_polars()
        words = [c.name for c in texts if c.cast(float, strict=False).count() < c.count()]
        return load(sheet.name, dtypes=dict.fromkeys(words, "string")).to_polars()


def _table(name: str, sheet: _Sheet, cells: pl.DataFrame, wanted: Wanted) -> Table:
    header = list(zip(sheet.titles, cells.columns, strict=True))
    cells = cells.with_row_index(ROW, sheet.header_index + 2)
    texts = cells.with_columns(cs.duration().to_physical()).cast(pl.String).drop(ROW)
    # A note beside the table does not make a row of it.
    named = pl.col([key for title, key in header if title.strip()])
    filled = texts.select(pl.any_horizontal(named.str.contains(r"\S"))).to_series()
    cells, texts = cells.filter(filled), texts.filter(filled)
    if len(cells):
        check_first_row(name, cells[ROW][0], texts.row(0))
        check_last_row(name, cells[ROW][-1], texts.tail(SEARCHED_ROWS).rows())
    kept = [key for title, key in header if is_wanted(title, wanted)]
    return Table(name, cells.select(ROW, *kept).lazy(), header)


def _top(book: fastexcel.ExcelReader, sheet: str, wanted: Wanted) -> _Sheet | None:
    top = book.load_sheet(
        sheet, header_row=None, skip_rows=0, n_rows=SEARCHED_ROWS, dtypes="string"
    )
    if top.visible != "visible" or not top.width:
        return None
    rows = top.to_polars().fill_null("").rows()
    index = find_header(rows, wanted)
    if index is None:
        return None
    has_numbers = any(is_number(cell) for row in rows[index + 1 :] for cell in row)
    return _Sheet(sheet, index, rows[index], top.total_height, has_numbers)


def _continues(other: _Sheet, sheet: _Sheet, wanted: Wanted) -> bool:
    """Whether it has rows under most of the same names, or as wide a table with no header."""
    needed = (sheet.names & wanted if wanted else None) or sheet.names
    if any(2 * len(names & other.names) > len(names) for names in (needed, sheet.names)):
        return other.rows > 0
    # A few labelled figures, such as totals, are no table.
    is_table = len(other.titles) == len(sheet.titles) > 1 and other.height * len(other.titles) > 20
    return is_table and sum(map(is_number, other.titles)) > sum(map(is_number, sheet.titles))
