"""Frames as files that are safe to open in a spreadsheet."""

import shutil
import uuid
from pathlib import Path

import polars as pl

from almoner.errors import InputError
from almoner.tables.labels import FORMULA

_PLAIN_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def as_csv(frame: pl.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which readers drop."""
    columns = list(map(_as_cells, frame.iter_columns()))
    names = _defuse(pl.Series(frame.columns))
    safe = pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])
    return safe.write_csv(datetime_format="%Y-%m-%dT%H:%M:%S%.6fZ").encode()


def save(frame: pl.DataFrame, path: Path) -> None:
    """Replace `path` in one step. Excel needs the byte-order mark to read a CSV as UTF-8."""
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        if path.exists():  # A file that was kept private stays so.
            draft.touch()
            shutil.copymode(path, draft)
        if path.suffix.lower() == ".parquet":
            frame.write_parquet(draft)
        else:
            text = as_csv(frame)
            draft.write_bytes(text if text.isascii() else "\ufeff".encode() + text)
        draft.replace(path)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path} cannot be written: {error}") from None
    finally:
        draft.unlink(missing_ok=True)


def _as_cells(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.List, pl.Array):
        return "[" + column.cast(pl.List(pl.String)).list.join(",") + "]"
    return _defuse(column) if column.dtype == pl.String else column


def _defuse(texts: pl.Series) -> pl.Series:
    risky = texts.str.contains(f"^{FORMULA}") & ~texts.str.contains(_PLAIN_NUMBER)
    return ("'" + texts).zip_with(risky.fill_null(False), texts)
