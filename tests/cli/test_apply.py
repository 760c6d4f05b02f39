"""Only apply makes a store or changes its settings."""

from pathlib import Path

import pytest
from live import ANN

import almoner as al

WRITERS = ["assign", "observe", "correct", "cancel", "warm-start"]
READERS = ["status aid.toml", "export aid.toml", "explain aid.toml people.csv"]
OTHER = 'horizon=9\nreward.kind="binary"\nbudgets.hours=5\narms.no={}\narms.gift.cost.hours=1'


def test_it_makes_a_store_then_shows_what_differs(almoner, store):
    before = almoner.files()
    assert "Would make a new store" in almoner("apply aid.toml --dry-run", store)
    assert almoner.files() == before
    assert "with 8,000 cash to spend" in almoner("apply aid.toml", store)
    assert "Nothing differs" in almoner("apply aid.toml", store)
    almoner.edit("cash = 8000", "cash = 900")
    for flag, total in ("--dry-run", 8000), ("", 900):
        result = almoner.json(f"apply aid.toml {flag}", store=store)
        assert (result["created"], result["differences"]) == (False, ["budgets.cash: 8000 to 900"])
        assert almoner.json("status", store=store)["budgets"]["cash"]["total"] == total


def test_it_says_where_the_store_is(almoner):
    assert str(Path("aid.db").resolve()) in almoner("apply aid.toml")


@pytest.mark.parametrize(
    ("text", "store"),
    [
        ("horizon = 0", "aid.db"),
        (OTHER + '\npolicy.name = "Nothing"', "aid.db"),
        (OTHER + "\nwait = { days = 1, reward = 7 }", "aid.db"),
        *((OTHER, name) for name in ("people.csv", "new.csv", "aid.toml", "no/aid.db", "x" * 300)),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("flag", ["", "--dry-run"])
def test_a_refusal_leaves_no_file(almoner, text, store, flag):
    Path("aid.toml").write_text(text)
    before = almoner.files()
    almoner(f"apply aid.toml {flag}", store, code=2)
    assert almoner.files() == before


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("cash = 8000", "cash = 10", "put the cash budget past its cap"),
        ("tolerance = 0.25", "tolerance = 0.07", "put parity of cash by district past its cap"),
        ('id = "case"', 'id = "file"', "lets earlier people be paid again"),
        ("cash = 8000", "cash = 90", ""),
        ("tolerance = 0.25", "tolerance = 0.11", ""),
    ],
)
def test_it_warns_before_and_as_it_changes(almoner, old, new, warning):
    with al.Campaign("aid.toml", "aid.db") as campaign:
        for _ in range(12):  # A gap of (90 / 0.3 − 90) / 2000, or 0.105.
            campaign.decide(ANN | {"district": "south"}, allowed=["voucher"])
    almoner.edit(old, new)
    for flag in "--dry-run", "":
        assert len(almoner.json(f"apply aid.toml {flag}")["warnings"]) == bool(warning)
        assert warning in almoner.err


@pytest.mark.parametrize(
    "line", [*(f"{name} aid.toml people.csv" for name in WRITERS), *READERS, "serve --port 0"]
)
def test_no_other_command_makes_a_store(almoner, line):
    before = almoner.files()
    assert "almoner apply" in almoner(line, code=2)
    assert almoner.files() == before


def test_another_draft_is_refused_by_writers_and_remarked_on_by_readers(assigned):
    printed = [assigned(line) for line in READERS]
    assigned.edit("cash = 8000", "cash = 80000")
    before = assigned.files()
    for name in WRITERS:
        assert "almoner apply" in assigned(f"{name} aid.toml people.csv", code=2)
    for line, expected in zip(READERS, printed, strict=True):
        assert assigned(line) == expected
        assert "(budgets.cash: 8000 to 80000). The stored ones are used" in assigned.err
        assert assigned(line.replace("aid.toml", "")) == expected
    assert assigned.files() == before


def test_another_campaign_is_refused_by_all(assigned):
    Path("aid.toml").write_text(OTHER)
    for line in [*READERS, "apply aid.toml", "serve aid.toml --port 0"]:
        assert "another campaign" in assigned(line, code=2)


def test_a_refusal_that_mentions_apply_is_not_taken_for_a_missing_store(almoner):
    folder = Path("`almoner apply`")
    folder.mkdir()
    assert "cannot be a store" in almoner("apply aid.toml --dry-run", str(folder), code=2)
