"""No copy of a file pays anyone again, and ids that really differ stay apart."""

import numpy as np
import polars as pl
import pytest
from live import ANN, CAMPAIGN, campaign, people

import almoner as al
from almoner.campaign.ledger.ids import id_key

NUMBERED = people(60).with_columns(case=pl.int_range(990, 1050), fare=pl.col("fare") + 1 / 300)


@pytest.mark.parametrize(
    "spellings",
    [
        ["17", "00017", "17.0", "17.00", "17,0", "+17", "'017", '="0017"', "１７"],
        ["1234567", "1,234,567", "1.234.567", "1 234 567", "1,234,567.00", "1'234'567"],
        ["1000", "1,000", "01000", "1000.0"],
        ["AB-9 x", "ab-9  X"],
        ["Zoë", "ZOE\u0308"],
        ["1.1", "1.10", "01.1"],
        ["0", "000", "0.0"],
        ["2024-01-05", "2024-01-05 00:00:00", "2024-01-05T00:00:00.000000"],
    ],
)
def test_spellings_of_one_id_share_a_key(spellings):
    assert len(set(map(id_key, spellings))) == 1


def test_different_ids_have_different_keys():
    ids = ["1", "10", "100", "1,000", "1.5", "15", "-1", "1-2", "12", "a1", "a01", "1.05", "1e3"]
    ids += ["2024-01-02", "2024-02-01", str(2**63), str(2**63 + 1)]
    assert len(set(map(id_key, ids))) == len(ids)


@pytest.mark.parametrize(
    ("first", "again"), [("{}", "{}.0"), ("{:07d}", "{}"), ("{}", "{:,}"), ("C-{}", "c-{}")]
)
def test_a_retyped_sorted_file_is_recognised_and_so_are_its_outcomes(anywhere, first, again):
    live = al.Campaign(CAMPAIGN, anywhere)
    files = [
        NUMBERED.with_columns(case=pl.Series([form.format(id) for id in NUMBERED["case"]]))
        for form in (first, again)
    ]
    decisions = live.assign(files[0])
    copy = live.assign(files[1].reverse()).reverse()
    assert copy.equals(decisions.with_columns(case=files[1]["case"], repeated=True))
    assert live.observe_many(copy.with_columns(appeared=1, billed=3)).new == 60
    assert live.export().sort("case")["case"].equals(files[0]["case"].sort())


@pytest.mark.parametrize("loss", [pl.col("fare").round(2), pl.lit(None, pl.Int64).alias("age")])
def test_a_retyped_file_whose_records_suffered_too_is_refused(loss):
    live = al.Campaign(CAMPAIGN)
    live.assign(NUMBERED.with_columns(pl.col("case").cast(pl.String).str.zfill(6)))
    with pytest.raises(al.InputError, match="row 1: id '990' looks like '000990' retyped"):
        live.assign(NUMBERED.with_columns(loss))
    assert live.status().decisions == 60


def test_ids_that_really_differ_stay_apart(anywhere):
    live = al.Campaign(CAMPAIGN, anywhere)
    batch = people(3).with_columns(case=pl.Series(["007", "7", "aB"]))
    assert not live.assign(batch)["repeated"].any()
    assert not live.decide(ANN, id="Ab").repeated
    live.cancel("007")
    assert live.export().filter(status="cancelled")["case"].to_list() == ["007"]
    with pytest.raises(al.InputError, match="'07' could be"):
        live.observe("07", 1)
    saved_again = batch.with_columns(case=pl.Series(["7", "7", "aB"]))
    assert live.assign(saved_again)["cancelled"].to_list() == [True, False, False]
    assert live.status().decisions == 4


@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        (["1.23457E+17", "5"], "rounded"),
        (["5", "2,19E+26"], "rounded"),
        (["123456789012345000", "223456789012345000"], "rounded"),
        (pl.Series([2.0**53 + 2, 5.0]), "float"),
        (pl.Series([2.0**24 + 2, 5.0], dtype=pl.Float32), "float"),
        (["1/2/2024", "5"], "a date"),
        (["5", "01-Mar"], "a date"),
    ],
)
def test_ids_that_a_spreadsheet_has_ruined_are_refused(ids, cause):
    with pytest.raises(al.InputError, match=f"row [12], case: .*{cause}"):
        al.Campaign(CAMPAIGN).assign(people(2).with_columns(case=pl.Series(ids)))


def test_long_numbers_and_codes_are_good_ids():
    ids = ["123456789012345000", "123456789012345001", "12e3", "1.2.3", "2024-01-05"]
    live = al.Campaign(CAMPAIGN)
    assert live.assign(people(5).with_columns(case=pl.Series(ids)))["case"].to_list() == ids


def test_repeats_and_cancellations_are_marked(anywhere):
    live, batch = al.Campaign(CAMPAIGN, anywhere), people(3)
    first = live.decide(batch.row(0, named=True), id="0-0")
    live.cancel("0-0")
    again = live.decide(batch.row(0, named=True), id="0-0")
    assert (first.repeated, first.cancelled, again.repeated, again.cancelled) == (0, 0, 1, 1)
    assert {first} == {again}
    marks = live.assign(pl.concat([batch, batch[2]])).select("repeated", "cancelled")
    assert marks.rows() == [(True, True), (False, False), (False, False), (True, False)]


def test_a_column_named_id_serves_without_being_declared():
    live, batch = al.Campaign(campaign(id=None)), people(50).rename({"case": "ID"})
    live.assign(batch.head(30))
    assert live.assign(batch.sort("age"))["repeated"].sum() == 30
    with pytest.raises(al.InputError, match="declares no id"):
        live.assign(batch.drop("ID"))


def test_one_file_without_ids_is_known_by_its_content_and_a_second_is_refused(anywhere, tmp_path):
    live, path = al.Campaign(campaign(id=None), anywhere), tmp_path / "again.csv"
    batch = pl.concat([people(50), people(2)])
    decisions = live.assign(batch)
    order = np.random.default_rng(0).permutation(np.arange(2, 50))
    batch[[0, 1, *order, 50, 51], ::-1].write_csv(path, separator=";", line_terminator="\r\n")
    assert live.assign(path)["id"].equals(decisions["id"][[0, 1, *order, 50, 51]])
    assert live.observe_many(decisions.with_columns(appeared=1, billed=3)).new == 52
    for other in batch.head(51), batch.with_columns(note=1), batch.with_row_index("id"):
        with pytest.raises(al.InputError, match="declares no id"):
            live.assign(other)
    live.apply(campaign(id="id"))
    named = pl.concat(
        [batch.with_columns(decisions["id"]), people(1, 1).with_columns(id=pl.lit("x"))]
    )
    assert live.assign(named)["repeated"].sum() == 52


def test_a_rounded_copy_is_not_advised_to_take_new_ids():
    live = al.Campaign(CAMPAIGN)
    live.decide(ANN, id="ann")
    with pytest.raises(al.InputError, match=r"before it was rounded.*a new id is paid again"):
        live.decide(ANN | {"fare": 18}, id="ann")
    with pytest.raises(al.InputError, match="different record; for the same person"):
        live.decide(ANN | {"age": 70}, id="ann")


def test_long_ids_that_went_through_a_float_are_refused_and_true_ones_pass():
    numbers = np.random.default_rng(0).integers(10**18, 9 * 10**18, 50).tolist()
    live = al.Campaign(CAMPAIGN)

    def assign(ids):
        return live.assign(people(len(ids)).with_columns(case=pl.Series(list(map(str, ids)))))

    assign(numbers)
    with pytest.raises(al.InputError, match=r"row 1, case: .* a number that was rounded"):
        assign([f"{number:.0f}" for number in numbers])
    assert live.status().decisions == 50
    assign([2**60 + 256])  # One id may be a float by chance.
    assign([number >> 12 << 12 for number in numbers])  # These end in an idle counter.
