from pathlib import Path

import polars as pl


def test_rules_come_from_a_store_or_from_its_export(assigned):
    early = assigned.json("segments --rules 3")
    assert 1 <= len(early["rules"]) <= 3
    assert early["judged_rows"] == 0
    assert early["spent"]["cash"] <= 8000 + 1e-6
    outcomes = pl.read_csv("decisions.csv").select("case", appeared=pl.int_range(200) % 2)
    outcomes.write_csv("outcomes.csv")
    assigned("observe aid.toml outcomes.csv")
    assert "67 rows that had no part" in assigned("segments aid.toml --report rules.html")
    assert "<h1>Who gets what</h1>" in Path("rules.html").read_text()
    assigned("export --out log.csv")
    assert assigned.json("segments aid.toml log.csv", store=None)["log"]["name"] == "log.csv"


def test_a_log_or_a_store_is_needed(almoner):
    assert "give a campaign file and a log" in almoner("segments aid.toml", store=None, code=2)
