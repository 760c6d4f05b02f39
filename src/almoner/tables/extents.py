"""How far a workbook's cells reach, found before its reader takes memory for every one between."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO

from almoner.errors import InputError
from almoner.tables.streams import check_unpacked

# A sheet may span this many cells, and ten more for each that is filled.
MOST_EMPTY_CELLS = 2_000_000

_CHUNK = 2**22
_XLSX_CELL = re.compile(rb'<(?:\w+:)?c\s(?:[^<>]*?\s)?r=["\']([A-Z]{1,7})(\d{1,12})[^<>]*+(?<!/)>')
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[\s/>])([^<>]*+)>")
_ODS_REPEATS = re.compile(rb'-repeated="(\d{1,12})"')

Extent = tuple[int, int, int]  # The last row, the last column, and how many cells are filled.


def check_extents(name: str, data: bytes) -> None:
    """An old .xls is no archive, and its sheets are too small to matter."""
    if not data.startswith(b"PK"):
        return
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_unpacked(name, sum(part.file_size for part in archive.infolist()), len(data))
    if "xl/workbook.bin" in archive.namelist():
        raise InputError(f"{name}: a binary workbook (.xlsb) cannot be read; save it as xlsx")
    for part in archive.namelist():
        extents = _ods_extents if part == "content.xml" else _xlsx_extents
        with archive.open(part) as file:
            for rows, columns, filled in extents(file):
                if rows * columns > MOST_EMPTY_CELLS + 10 * filled:
                    raise InputError(
                        f"{name}: a sheet reaches row {rows:,} and column {_letters(columns)} with "
                        f"only {filled:,} cells filled; delete the stray cells far from the table"
                    )


def _xlsx_extents(file: IO[bytes]) -> Iterator[Extent]:
    rows, filled, columns = 0, 0, {b"A"}
    for chunk in _chunks(file):
        if cells := _XLSX_CELL.findall(chunk):
            letters, numbers = zip(*cells, strict=True)
            rows, filled = max(rows, *map(int, set(numbers))), filled + len(cells)
            columns.update(letters)
    last = max(columns, key=lambda letters: (len(letters), letters))
    yield rows, sum((code - 64) * 26**place for place, code in enumerate(last[::-1])), filled


def _ods_extents(file: IO[bytes]) -> Iterator[Extent]:
    row = column = rows = columns = filled = 0
    for chunk in _chunks(file):
        for kind, attributes in _ODS_TAG.findall(chunk):
            repeats = int(found[1]) if (found := _ODS_REPEATS.search(attributes)) else 1
            if kind == b"table":
                yield rows, columns, filled
                row = rows = columns = filled = 0
            elif kind == b"table-row":
                row, column = row + repeats, 0
            else:
                column += repeats
                if b"value-type" in attributes:
                    rows, columns, filled = row, max(columns, column), filled + 1
    yield rows, columns, filled


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    """Pieces that end between tags."""
    rest = b""
    while chunk := file.read(_CHUNK):
        whole, end, rest = (rest[-_CHUNK:] + chunk).rpartition(b">")
        yield whole + end


def _letters(column: int) -> str:
    return _letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column else ""
