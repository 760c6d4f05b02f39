"""The one reader behind every command."""

import csv
import os
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from almoner.errors import InputError
from almoner.tables.delimited import read_delimited
from almoner.tables.frames import read_pandas, read_parquet, read_polars
from almoner.tables.header import SEARCHED_ROWS, Wanted
from almoner.tables.json_lines import read_json_lines
from almoner.tables.labels import label_key
from almoner.tables.spreadsheet import read_spreadsheet
from almoner.tables.table import Table
from almoner.tables.vowpal import looks_like_vowpal, read_vowpal


def read_table(
    source: object, columns: Sequence[str] | None = None, *, vectors: Iterable[str] = ()
) -> Table:
    """A table from a path, a Polars or pandas frame, or another table.

    `columns` are those that the caller may ask for. They help to find the header, and only they
    are loaded. One that is absent is an error only when it is asked for. JSON Lines gives a
    column for each item of a list, unless the list is among `columns` or `vectors`.
    """
    wanted = None if columns is None else frozenset(map(label_key, columns))
    if isinstance(source, Table):
        return source
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return read_polars(source.lazy().collect(), wanted)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return read_pandas(source, wanted)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"cannot read a table from a {type(source).__name__}; "
            "give a file's path, or a Polars or pandas frame"
        )
    path = Path(source).expanduser()
    try:
        return _read_file(path, wanted, frozenset(map(label_key, [*(columns or ()), *vectors])))
    except OSError as error:
        reason = (error.strerror or "a pipe cannot be read twice").lower()
        raise InputError(f"{path}: {reason}; give the path of a readable file") from None
    except UnicodeError:
        raise InputError(
            f"{path.name}: not UTF-8 text; save it as UTF-8 (in Excel, as 'CSV UTF-8')"
        ) from None
    except csv.Error:
        raise InputError(
            f"{path.name}: a value is over {csv.field_size_limit()} characters long; "
            "look for a quote that is never closed"
        ) from None


def _read_file(path: Path, wanted: Wanted, lists: Wanted) -> Table:
    suffix = path.suffix.lower()
    with path.open(encoding="utf-8-sig") as file:
        if suffix in (".parquet", ".pq"):
            return read_parquet(path, wanted)
        if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
            return read_spreadsheet(path, wanted)
        if suffix in (".gz", ".zip", ".bz2", ".xz", ".zst"):
            raise InputError(f"{path.name}: the file is compressed; unpack it first")
        lines = list(islice(filter(str.strip, file), SEARCHED_ROWS))
        if not lines:
            raise InputError(f"{path.name}: the file is empty; export the data again")
        if "\0" in lines[0]:  # UTF-16 without a byte-order mark decodes, but to nonsense
            raise UnicodeError
        file.seek(0)
        if suffix in (".json", ".jsonl", ".ndjson", ".dsjson") or lines[0].startswith('{"'):
            return read_json_lines(path.name, file, wanted, lists)
        if suffix == ".vw" or looks_like_vowpal(lines):
            return read_vowpal(path.name, file, wanted)
        return read_delimited(path.name, file, wanted)
