"""Workbooks, compressed files, pipes, and files of other programs."""

import bz2
import gzip
import io
import lzma
import os
import pickle
import subprocess
import sys
import zipfile

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from almoner.errors import InputError
from almoner.tables import streams
from almoner.tables.read import read_table

TEXT = b"id,x\n1,0.5\n2,0.25\n"
WEEK = [["id", "x"], *([n, 0.5] for n in range(20))]


@pytest.fixture
def read(tmp_path):
    def read(content, name, columns=None):
        (tmp_path / name).write_bytes(content)
        return read_table(tmp_path / name, columns)

    return read


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook(*sheets, finish=lambda book, sheet: None):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        finish(book, sheet)
    return file.getvalue()


PACKED = {
    "a.csv.gz": gzip.compress(TEXT),
    "a.csv.bz2": bz2.compress(TEXT),
    "a.csv.xz": lzma.compress(TEXT),
    "a.zip": zipped({"data/a.csv": TEXT, "__MACOSX/._a.csv": b"\0"}),
    "a.parquet.gz": gzip.compress(written(pl.read_csv(TEXT).write_parquet)),
}


@pytest.mark.parametrize("name", PACKED)
def test_compressed_files_are_read_whole_or_refused(read, name):
    assert read(PACKED[name], name).numbers("x").tolist() == [0.5, 0.25]
    with pytest.raises(InputError, match="cut short"):
        read(PACKED[name][:-9], name)


def test_a_file_that_unpacks_without_end_is_refused(read, monkeypatch):
    monkeypatch.setattr(streams, "MOST_UNPACKED", 1000)
    with pytest.raises(InputError, match="over 100 times its size"):
        read(gzip.compress(b"0" * 10**6), "a.gz")


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT))))
    assert read_table("-", ["id"]).where(1) == "standard input, row 3"
    assert read_table("-").texts("x") == ["0.5", "0.25"]


@pytest.mark.skipif(sys.platform == "win32", reason="no /dev/fd")
def test_so_can_a_shell_pipe():
    ours, theirs = os.pipe()
    os.write(theirs, TEXT)
    os.close(theirs)
    assert len(read_table(f"/dev/fd/{ours}")) == len(read_table(f"/dev/fd/{ours}")) == 2
    os.close(ours)


def test_a_command_reads_a_pipe():
    command = [sys.executable, "-c", "from almoner.cli import main; main()", "init", "/dev/stdin"]
    assert b"\nx = " in subprocess.run(command, input=TEXT, capture_output=True, check=True).stdout


@pytest.mark.parametrize("columns", [None, ["id", "x"]])
@pytest.mark.parametrize(
    "text", [b'id x\na 0.5\n"b c" NA\n', b'  id     x \n   a   0.5\n"b c"  NA \n']
)
def test_values_between_spaces(read, text, columns):
    table = read(text, "a.txt", columns)
    assert (table.texts("id"), table.texts("x")) == (["a", "b c"], ["0.5", "NA"])
    with pytest.raises(InputError, match="row 4: 1 values under 2 column names; between spaces"):
        read(text + b"0.5\n", "a.txt", columns)


def test_one_column_of_phrases_stays_one(read):
    assert read(b"full name\nAnn Lee\nBo Chan\n", "a.csv").columns == ["full name"]
    assert read(b"case id\nA 1\nA 2\n", "a.csv", ["case id"]).texts("case id") == ["A 1", "A 2"]


FRAME = pd.DataFrame({"x": [1.0]})
FOREIGN = {
    "Stata file": written(FRAME.to_stata),
    "a Stata": written(lambda file: FRAME.to_stata(file, version=118)),
    "Feather": written(pl.read_csv(TEXT).write_ipc),
    "pickle": pickle.dumps([1]),
    "web page": b"<html><table><tr><td>1</td></tr></table></html>",
    "holds 2 files": zipped({"a.csv": TEXT, "b.csv": TEXT}),
    "not text": bytes(range(256)),
}


@pytest.mark.parametrize("cause", FOREIGN)
def test_other_files_are_refused_by_name(read, cause):
    with pytest.raises(InputError, match=cause):
        read(FOREIGN[cause], "a.dta")


@pytest.mark.parametrize("columns", [None, ["id", "x"]])
@pytest.mark.parametrize("second", [WEEK, WEEK[1:], [["X", "note", "ID"], [0.5, "late", 30]]])
def test_a_second_sheet_of_rows_is_not_dropped(read, second, columns):
    with pytest.raises(InputError, match="both hold such rows"):
        read(workbook(WEEK, second), "a.xlsx", columns)


@pytest.mark.parametrize("columns", [None, ["id", "x"]])
def test_notes_totals_and_hidden_sheets_are_passed_over(read, columns):
    notes, totals = [["column", "meaning"], ["x", "need"]], [["people", 20], ["mean", 0.5]]
    book = workbook(notes, WEEK, totals, WEEK, finish=lambda book, sheet: sheet.hide())
    assert len(read(book, "a.xlsx", columns)) == 20


@pytest.mark.parametrize("cells", [[0.3, 0.5], [0.3, "late"], [0.3, True]])
@pytest.mark.parametrize("style", ["[h]:mm:ss", "hh:mm"])
def test_durations_and_times_do_not_stop_the_rest(read, cells, style):
    def finish(book, sheet):
        sheet.write_column(0, 2, ["took", *cells], book.add_format({"num_format": style}))

    table = read(workbook(WEEK, finish=finish), "a.xlsx")
    assert len(table.numbers("x")) == 20
    with pytest.raises(InputError, match="took"):
        table.numbers("took")


def test_a_stray_cell_is_no_row_and_a_far_one_is_refused(read):
    def stray(cell):
        return workbook(WEEK, finish=lambda book, sheet: sheet.write(cell, "x"))

    assert len(read(stray("Z500"), "a.xlsx")) == 20
    with pytest.raises(InputError, match="row 1,048,576 and column XFD with only 43 cells"):
        read(stray("XFD1048576"), "a.xlsx")
    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    rows = (
        '<table:table><table:table-row table:number-rows-repeated="99999"/><table:table-row>'
        f'<table:table-cell table:number-columns-repeated="701"/>{cell}</table:table-row>'
    )
    with pytest.raises(InputError, match="row 100,000 and column ZZ"):
        read(zipped({"mimetype": "", "content.xml": rows}), "a.ods")
