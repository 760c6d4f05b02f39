"""Sources whose columns already have types: Polars and pandas frames, and Parquet files."""

import io
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from almoner.errors import InputError
from almoner.tables.header import Wanted, is_wanted
from almoner.tables.table import ROW, Table

FRAME = "the frame"


def read_polars(frame: pl.DataFrame | pl.LazyFrame, wanted: Wanted, name: str = FRAME) -> Table:
    titles = frame.collect_schema().names()
    kept = [pl.nth(position) for position, title in enumerate(titles) if is_wanted(title, wanted)]
    cells = frame.lazy().select(pl.int_range(1, pl.len() + 1).alias(ROW), *kept)
    return Table(name, cells, [(title, title) for title in titles])


def read_parquet(name: str, file: IO[bytes], wanted: Wanted) -> Table:
    # Polars is quicker given a path. A temporary copy has none.
    source = Path(file.name).resolve() if isinstance(file, io.BufferedReader) else file
    try:
        return read_polars(pl.scan_parquet(source, glob=False), wanted, name)
    except pl.exceptions.PolarsError:
        raise InputError(f"{name}: not a readable Parquet file; export it again") from None


def read_pandas(frame: Any, wanted: Wanted) -> Table:
    """Column by column, since Polars' own conversion needs pyarrow. A named index is a column."""
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    header = [(str(title), str(position)) for position, title in enumerate(frame.columns)]
    cells = {ROW: pl.Series(np.arange(1, len(frame) + 1))}
    for title, key in header:
        if is_wanted(title, wanted):
            cells[key] = _from_pandas(frame.iloc[:, int(key)])
    return Table(FRAME, pl.LazyFrame(cells), header)


def _from_pandas(column: Any) -> pl.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy())
    pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
    values = [None if absent else value for value, absent in pairs]
    if any(isinstance(value, list | tuple | np.ndarray) for value in values):
        with suppress(TypeError, ValueError, OverflowError):
            return _from_lists(values)
    return pl.Series([None if v is None else as_cell(v) for v in values], dtype=pl.String)


def _from_lists(values: list[Any]) -> pl.Series:
    vectors = [None if value is None else np.asarray(value, np.float64) for value in values]
    if any(vector is not None and vector.ndim != 1 for vector in vectors):
        raise ValueError("not a flat list")
    lists = [None if vector is None else pl.Series(vector) for vector in vectors]
    return pl.Series(lists, dtype=pl.List(pl.Float64))


def as_cell(value: object) -> str:
    """A Python value as the text of a cell; whole floats lose their ".0"."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
