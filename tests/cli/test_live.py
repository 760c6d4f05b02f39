"""The commands of a live campaign, as a team with spreadsheets uses them."""

import io
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from live import ANN, people

import almoner as al

SHARED = Path(__file__).parents[3] / "shared"


def given(arm):
    return pl.read_csv("decisions.csv").filter(arm=arm)["case"].to_list()


def test_a_week(almoner):
    almoner("apply aid.toml")
    first = almoner.json("assign aid.toml people.csv --out decisions.csv")
    decisions = pl.read_csv("decisions.csv")
    repeats = decisions.with_columns(repeated=True)
    assert not decisions["repeated"].any()
    assert almoner("assign aid.toml people.csv") == repeats.write_csv()
    again = almoner.json("assign aid.toml people.csv")
    assert (first["new"], again["new"], again["repeated"]) == (200, 0, 200)
    assert (again["status"], again["decisions"]) == (first["status"], repeats.to_dicts())

    decisions.with_columns(appeared=pl.lit("yes"), billed=pl.lit("$4.50")).write_csv("outcomes.csv")
    assert almoner.json("observe aid.toml outcomes.csv")["new"] == 200
    assert "known already" in almoner("observe aid.toml outcomes.csv")

    cash = almoner.json("status aid.toml")["budgets"]["cash"]
    almoner("export aid.toml --out log.parquet")
    assert cash["held"] == 0
    assert pl.read_parquet("log.parquet")["cash_spent"].sum() == pytest.approx(cash["spent"])
    assert len(almoner.json("export")["decisions"]) == 200
    assert "After 200 decisions, 10% of the way through" in almoner("status")


def test_a_dry_run_foretells_the_real_one_and_cannot_pass_for_it(assigned):
    pl.concat([people(200), people(100, seed=1)]).write_csv("more.csv")
    before, cash = assigned.files(), assigned.json("status")["budgets"]["cash"]
    table = pl.read_csv(io.StringIO(assigned("assign aid.toml more.csv --dry-run")))
    assert all(name.startswith("dry_run_") for name in table.columns[1:])
    assert "nothing is stored" in assigned.err
    assert "of cash would be spent" in assigned.err
    dry = assigned.json("assign aid.toml more.csv --dry-run")
    assert "decisions" not in dry
    assert assigned.files() == before

    real = assigned.json("assign aid.toml more.csv")
    assert (dry["new"], dry["repeated"]) == (real["new"], real["repeated"]) == (100, 200)
    arms = [row["arm"] for row in real["decisions"]]
    assert table["dry_run_arm"].to_list() == arms
    assert dry["arms"] == {arm: arms[200:].count(arm) for arm in real["status"]["arms"]}
    for part, amount in dry["budgets"]["cash"].items():
        assert real["status"]["budgets"]["cash"][part] == pytest.approx(cash[part] + amount)


def test_assign_says_how_it_tells_people_apart(almoner):
    almoner.edit('id = "case"', "")
    for column, notice in ("id", "the column `id`"), ("other", "the campaign's only file"):
        people(20).rename({"case": column}).write_csv("people.csv")
        almoner("apply aid.toml", f"{column}.db")
        almoner("assign aid.toml people.csv", f"{column}.db")
        assert notice in almoner.err


def test_a_slip_is_confirmed_then_corrected_and_stays_in_the_history(assigned):
    id = given("caseworker")[0]
    Path("bill.csv").write_text(f"case,appeared,billed\n{id},,41000\n")
    assert "--confirm" in assigned("observe aid.toml bill.csv", code=2)
    assert assigned.json("observe aid.toml bill.csv --confirm")["new"] == 1
    assert "past its cap" in assigned.err
    Path("bill.csv").write_text(f"case,appeared,billed\n{id},1,4100\n")
    assert "--confirm" in assigned("correct aid.toml bill.csv", code=2)
    assert "corrected" in assigned("correct aid.toml bill.csv --confirm")
    history = assigned.json(f"explain --id {id}")
    assert [step["spent"]["cash"] for step in history] == [0, 41000, 4100]
    assert "41,000" in assigned(f"explain aid.toml --id {id}")


def test_cancel_takes_a_table_and_ids_whole_or_not_at_all(assigned):
    a, b, c, d = given("voucher")[:4]
    spent = assigned.json("status")["budgets"]["cash"]["spent"]
    Path("ids.csv").write_text(f"case\n{a}\n")
    Path("bad.csv").write_text(f"case\n{a}\nnobody\n")
    assert "--id: " in assigned(f"cancel aid.toml ids.csv --id {b} nobody", code=2)
    assert "bad.csv, row 3" in assigned(f"cancel aid.toml bad.csv --id {b}", code=2)
    assert "which decisions" in assigned("cancel aid.toml", code=2)
    assert assigned.json(f"cancel aid.toml ids.csv --id {b} --id {c}")["new"] == 3
    assert assigned.json("cancel aid.toml ids.csv")["repeated"] == 1
    last = assigned.json(f"cancel aid.toml --id {c} {d}")
    assert (last["new"], last["repeated"]) == (1, 1)
    assert last["status"]["budgets"]["cash"]["spent"] == pytest.approx(spent - 4 * 7.5)
    rows = assigned.json("assign aid.toml people.csv")["decisions"]
    assert {row["case"] for row in rows if row["cancelled"]} == {a, b, c, d}


def test_explain_agrees_with_python(assigned):
    pairs = " ".join(f"{field}={value}" for field, value in ANN.items())
    with al.Campaign.open("aid.db") as campaign:
        expected = campaign.explain(ANN, ["voucher", "ride"])
    pl.DataFrame([ANN, ANN | {"age": None}, ANN]).write_csv("three.csv")
    one = assigned.json(f"explain {pairs} --allowed voucher ride")
    assert {arm: why["probability"] for arm, why in one.items()} == {
        arm: why.probability for arm, why in expected.items()
    }
    first, blank = assigned.json("explain aid.toml three.csv --rows 2 --allowed voucher ride")
    assert "first 2 of 3 rows" in assigned.err
    assert (first["arms"], blank["record"]["age"]) == (one, 49)
    assert "not allowed for this request" in assigned(f"explain aid.toml {pairs} --allowed ride")
    assert assigned("explain people.csv").count("people.csv, row") == 10


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("aid.toml", "or a record: age=..."),
        ("age=3 fare=1", "also needs district=..."),
        ("age=3 age=4", "given twice"),
        ("aid.toml people.csv age=3", "one too many"),
        ("age=3 --id 0-1", "give no record"),
        ("--id nobody", "nobody"),
        ("people.csv --rows 0", "--rows"),
        ("people.csv --rows 200 --allowed rid", "'ride'"),
    ],
)
def test_explain_names_what_is_wrong(assigned, words, message):
    assert message in assigned(f"explain {words}", code=2)


def test_a_store_that_cannot_be_used_exits_with_one_line(almoner, tmp_path):
    almoner("status", store=f"postgresql:///aid?host={tmp_path}", code=1)
    for store in ("x" * 300, "~no-such-user/aid.db"):
        almoner("status", store=store, code=2)


def test_serve_needs_a_token_beyond_loopback(almoner, monkeypatch):
    monkeypatch.delenv("ALMONER_TOKEN", raising=False)
    monkeypatch.setattr("almoner.service.server._bind", lambda *_: pytest.fail("it must not bind"))
    for host in ("0.0.0.0", "::", "aid.example"):
        assert "set ALMONER_TOKEN" in almoner(f"serve --host {host}", code=2)
    monkeypatch.setenv("ALMONER_TOKEN", "")
    assert "16 or more" in almoner("serve --host 0.0.0.0", code=2)


def test_ctrl_c_ends_a_wait_for_the_lock_with_one_line(assigned):
    people(20, seed=1).with_columns(age=None).write_csv("more.csv")
    command = [sys.executable, "-m", "almoner", "assign", "aid.toml", "more.csv", "--store=aid.db"]
    with closing(sqlite3.connect("aid.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as waiting:
            assert any("no value in 'age'" in line for line in waiting.stderr)
            time.sleep(0.3)
            waiting.send_signal(signal.SIGINT)
            assert (waiting.stderr.read(), waiting.wait()) == ("almoner: interrupted\n", 130)
    assert assigned.json("status")["decisions"] == 200


@pytest.mark.skipif(not SHARED.is_dir(), reason="the Hillstrom experiment is not in ../shared")
def test_hillstroms_mailing_from_apply_to_status(almoner):
    shutil.copy(SHARED / "examples" / "hillstrom.toml", "mail.toml")
    experiment = pl.read_csv(SHARED / "data" / "hillstrom.csv", infer_schema=False)
    customers = experiment.with_row_index("id").head(20_000)
    almoner("apply mail.toml")
    observed = 0
    for week in customers.iter_slices(5_000):
        week.drop("segment", "visit", "conversion", "spend").write_csv("week.csv")
        assert almoner.json("assign mail.toml week.csv --out letters.csv")["new"] == 5_000
        # The experiment tells the outcome only of those to whom it gave the same arm.
        known = week.filter(pl.col("segment") == pl.read_csv("letters.csv")["arm"])
        known.select("id", "visit").write_csv("visits.csv")
        observed += len(known)
        assert almoner.json("observe mail.toml visits.csv")["new"] == len(known)
    status = almoner.json("status")
    mailed = 20_000 - status["arms"]["No E-Mail"]
    assert (status["decisions"], status["observed"]) == (20_000, observed)
    assert 240 < status["budgets"]["postage"]["spent"] == pytest.approx(0.05 * mailed)
    assert mailed <= 5_000
    assert status["fairness"][0]["gap"] <= 0.001
