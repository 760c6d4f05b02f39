"""Ids from a file and from the command line, as one table that is taken or refused whole."""

from pathlib import Path

import polars as pl

from almoner.campaign.batches.sheets import id_column, read_ids
from almoner.campaign.file.spec import Spec
from almoner.tables.read import read_table
from almoner.tables.table import ROW, Table


class IdList(Table):
    def __init__(self, spec: Spec, path: Path | None, typed: list[str]) -> None:
        column = id_column(spec)
        self._file = None if path is None else read_table(path, [column])
        ids = [*([] if self._file is None else read_ids(self._file, column)), *typed]
        super().__init__("--id", pl.LazyFrame({"id": ids}).with_row_index(ROW), [(column, "id")])

    def where(self, index: int) -> str:
        return self._file.where(index) if self._file and index < len(self._file) else self.name
