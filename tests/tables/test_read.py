import csv
import gc
import tempfile
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from almoner.errors import InputError
from almoner.tables import delimited
from almoner.tables.read import read_table

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data is absent")


@pytest.fixture
def read(tmp_path):
    def read(content, columns=None, name="log.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, columns)

    return read


@pytest.mark.parametrize("columns", [None, ["id", "cost", "absent"]])
@pytest.mark.parametrize(
    ("content", "last_row"),
    [
        ("id,cost\n01,1.5\n02,2", 3),
        ("\ufeffID , Cost\r\n01,1.5\r\n02,2\r\n", 3),
        ("id,cost\r01,1.5\r02,2\r", 3),
        ("id;cost\n01;1,5\n02;2\n", 3),
        ("id\tcost\n01\t1.5\n02\t2\n", 3),
        ("id|cost\n01|1.5\n02|2\n", 3),
        ("sep=;\nid;cost\n01;1,5\n02;2\n", 4),
        ("Spring trial\n\nid,cost\n01,1.5\n \n,\n02,2\n\n", 7),
        ('"id", "cost",note\n"01", "1.5","a,\n""b"""\n02,2,5" nail\n', 3),
        (",id,cost\n0,01,1.5\n1,02,2\n", 3),
        ("id,cost,note\n01,1.5\n02,2,x,,\n", 3),
        ("id,cost\n01,1.5\nid,cost\n02,2\n", 4),
        ("id,cost,x,x\n01,1.5,1,1\n02,2,1,1\n", 3),
        ('{"id":"01","cost":1.5}\n\n{"cost":"2","id":"02","more":{"a":[1]}}\n', 3),
    ],
)
def test_files_as_people_save_them(read, content, last_row, columns):
    table = read(content, columns)
    assert table.texts("id") == ["01", "02"]
    assert table.numbers("cost").tolist() == [1.5, 2]
    assert table.where(1) == f"log.csv, row {last_row}"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n \n", "empty"),
        ("id,cost\né,1\n".encode("cp1252"), "not UTF-8"),
        ("id,cost\na,1\n".encode("utf-16-le"), "not UTF-8"),
        ("id,cost\na,1\nb,1,5\n", "row 3: 3 values under 2"),
        ('id,cost\na,1\n"b,1\nc,2\n', "row 3: a quoted value"),
        ("cost,cost\n1,2\n", "2 columns are named 'cost'"),
        ("id;cost\na;1.234\n", "row 2, cost: '1.234' is ambiguous"),
        ("id,cost\na,1\nTotal,1\n\n", "row 3: 'Total' starts a footer"),
        ("id,cost\n,(USD)\na,1\n", "row 2: '.USD.' is a unit"),
        ("1,2\n3,4\n", "add a header row"),
        ('{"cost":1}\n{"cost":', "row 2: not a complete JSON object"),
    ],
)
def test_bad_files_name_their_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, ["cost"]).numbers("cost")


@pytest.mark.parametrize("name", ["log.xlsx", "log.parquet", "log.json"])
def test_files_that_are_not_what_they_claim(read, name):
    with pytest.raises(InputError, match=name):
        read("a,b\n1,2\n", name=name)


def test_total_may_be_a_level(read):
    assert len(read("cover,cost\ntotal,2\npartial,1\ntotal,2\n")) == 3


def test_missing_file(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_table(tmp_path / "gone.csv")


def test_only_wanted_columns_are_loaded(read):
    table = read("a,b,c\n", ["C", "a"])
    assert (table.columns, len(table), len(table.numbers("a"))) == (["a", "c"], 0, 0)


def test_long_files_cross_batches_and_leave_nothing_behind(read, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 50)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    notes = ["two\nlines" if n % 37 == 0 else "one" for n in range(300)]
    part = read(pl.DataFrame({"n": range(300), "note": notes}).write_csv()).take(range(100, 300))
    gc.collect()
    assert part.numbers("n").tolist() == list(range(100, 300))
    assert part.texts("note") == notes[100:]
    assert part.where(199) == "log.csv, row 301"
    assert len(list(tmp_path.glob("almoner-*"))) == 1
    del part
    gc.collect()
    assert not list(tmp_path.glob("almoner-*"))


def test_workbook_with_notes_title_and_margins(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        book.add_worksheet("Empty")
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet("Data")
        rows = {1: ["Trial"], 3: ["id", "p"], 4: ["007", 1 / 3], 6: [17, 1e-12]}
        for row, cells in rows.items():
            sheet.write_row(row, 1, cells)
    table = read_table(tmp_path / "log.xlsx")
    assert table.texts("id") == ["007", "17"]
    assert table.numbers("p").tolist() == [1 / 3, 1e-12]
    assert table.where(1) == "log.xlsx, sheet 'Data', row 7"


def test_parquet(tmp_path):
    path = tmp_path / "log [1].parquet"
    pl.DataFrame({"id": [2**60 + 1, None], "x": [1, 2]}).write_parquet(path)
    assert read_table(path).texts("id") == [str(2**60 + 1), None]
    assert read_table(path, ["x"]).take([1]).numbers("x").tolist() == [2]


def test_pandas():
    frame = pd.DataFrame(
        {"n": pd.array([1, None], dtype="Int64"), "c": pd.Categorical([None, "b"]), 0: [0.5, 1]},
        index=pd.Index(["a", 17.0], name="id"),
    )
    table = read_table(frame)
    assert table.texts("id") == ["a", "17"]
    assert table.texts("c") == [None, "b"]
    assert_array_equal(table.numbers("n"), [1, float("nan")])
    assert table.numbers("0").tolist() == [0.5, 1]


def test_single_line_vowpal(read):
    table = read("2:-1:0.25 |u age:30 town=a |v arm\n1:0.5:0.75 'tag|u town=b\n", name="log.txt")
    assert table.texts("arm") == ["2", "1"]
    assert table.numbers("reward").tolist() == [1, -0.5]
    assert table.numbers("probability").tolist() == [0.25, 0.75]
    assert table.numbers("u.age").tolist() == [30, 0]
    assert table.texts("u.town") == ["a", "b"]


def test_multi_line_vowpal_names_arms_whatever_their_order(read):
    table = read(
        "shared | age:3\n| do=call\n0:-1:0.5 | do=ride km:2\n\n"
        "shared | age:4\n0:0:0.2 | do=ride km:7\n| do=call\n\n"
        "shared | age:5\n| km:1\n0:0:0.2 | km:2\n\n| do=call\n| do=ride\n",
        name="log.dat",
    )
    assert table.columns == ["arm", "reward", "probability", "age"]
    assert table.texts("arm") == ["ride", "ride", "2", None]
    assert table.where(1) == "log.dat, row 6"


def test_vowpal_label_without_probability_is_refused(read):
    with pytest.raises(InputError, match="row 2: not a bandit example"):
        read("1:0:0.5 | a\n2:1 | b\n", name="log.vw")


def test_dsjson(read):
    table = read(
        '{"_label_cost":-2,"_label_probability":0.8,"_label_Action":2,"a":[2,1],"p":[0.8,0.2],'
        '"c":{"U":[{"age":3,"_x":1}],"_multi":[{"_tag":"call"},{"_tag":"ride"}]}}\n',
        name="log.json",
    )
    found = {name: table.texts(name)[0] for name in table.columns}
    assert found == {"arm": "ride", "reward": "2.0", "probability": "0.8", "U.age": "3"}


@needs_data
@pytest.mark.parametrize(
    "name", ["hillstrom.csv", "thornton.csv", "stroke_trial.csv", "open_bandit/bts_men.csv"]
)
def test_public_files_match_the_standard_library(name):
    with (DATA / name).open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if any(row.values())]
    table = read_table(DATA / name)
    assert table.columns == [title for title in rows[0] if title]
    for title in table.columns:
        assert table.texts(title) == [row[title].strip() or None for row in rows]


@needs_data
@pytest.mark.parametrize(
    ("name", "arm", "reward"),
    [
        ("cb_load.dat", "finance", 0),
        ("cb_test.ldf", "a_1 b_1 c_1", -1),
        ("dsjson_cb.json", "Latte", 0),
    ],
)
def test_public_vowpal_logs(name, arm, reward):
    table = read_table(DATA / "vw" / name)
    assert (table.texts("arm")[0], table.numbers("reward")[0]) == (arm, reward)
