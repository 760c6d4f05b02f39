"""What users give a campaign about limits, eligibility and units, and what they are told."""

import asyncio
import random
from contextlib import suppress
from datetime import date

import httpx
import numpy as np
import polars as pl
import pytest
from live import Clock, sql

import almoner as al
from almoner.campaign.state import State
from almoner.cli import main
from almoner.service.app import create_app

DAY = 86_400
TWICE = {"arms": ["letter"], "at_most": 2, "within": {"days": 30}, "per": "who"}
ONCE = {"arms": ["letter"], "at_most": 1}
FEATURES = {"x": {"range": [0, 1]}}
ARMS = {
    "nothing": {},
    "letter": {"cost": {"cash": 0.7}, "only_if": "may_mail"},
    "refund": {"cost": {"cash": {"field": "fare", "paid": "on_success"}}},
    "repair": {"cost": {"cash": {"max": "quote"}}},
}
MAILING = {
    "id": "case",
    "timezone": "America/Chicago",
    "reward": {"kind": "binary"},
    "features": FEATURES,
    "budgets": {"cash": {"total": 100, "every": "month"}},
    "arms": ARMS,
    "limits": [TWICE],
}
ANN = {"x": 0.5, "who": "ann", "may_mail": True, "fare": 3.1, "quote": 8.2}


def start(store=None, clock=None, **changes):
    return al.Campaign(MAILING | changes, store, clock=clock or Clock())


def gets(live, arm="letter", id=None, **fields):
    with suppress(al.BudgetExhausted):
        return live.decide(ANN | fields, id, [arm]).arm == arm
    return False


def table(count, prefix="c", **columns):
    return pl.DataFrame(ANN | {"case": [f"{prefix}{i}" for i in range(count)]} | columns)


def cash(live):
    budget = live.status().budgets["cash"]
    return budget.spent, budget.held


def stored(store):
    return [sql(store, f"SELECT * FROM almoner_{name}") for name in ("events", "tallies")]


def refusal(call, *arguments):
    with pytest.raises(al.InputError) as caught:
        call(*arguments)
    assert "\n" not in str(caught.value)
    return str(caught.value)


BAD_SETTINGS = {
    "limits[0]: has no bound": {"limits": [{"arms": ["letter"]}]},
    "limits[0]: counts nothing": {"limits": [{"at_most": 1}]},
    "'leter' is not an arm; did you mean 'letter'": {"limits": [ONCE | {"arms": ["leter"]}]},
    "'cosh' is not in [budgets]": {"limits": [{"budget": "cosh", "at_most": 1}]},
    "limits[0].at_most: ": {"limits": [ONCE | {"at_most": -1}]},
    "the floor of 2 is above the cap of 1": {"limits": [ONCE | {"at_least": 2}]},
    "above the cap of 7 that limits[1] allows": {
        "limits": [{"arms": ["letter"], "at_least": 8, "every": "week"}, ONCE | {"every": "day"}]
    },
    "needs 140, which is above the cap of 100 that budgets.cash": {
        "limits": [{"arms": ["letter"], "at_least": 200, "every": "month"}]
    },
    "no time to be met by": {"limits": [{"arms": ["letter"], "at_least": 2}]},
    "both every and within": {"limits": [TWICE | {"every": "day"}]},
    "unknown value 'fortnight'": {"limits": [ONCE | {"every": "fortnight"}]},
    "within: too long": {"limits": [ONCE | {"within": {"days": 1e7}}]},
    "within: too short": {"limits": [ONCE | {"within": {"seconds": 1e-9}}]},
    "'who' is a vector": {"features": FEATURES | {"who": {"size": 3}}},
    "unknown time zone 'America/Chicgo'": {"timezone": "America/Chicgo"},
    "since `every` needs it": {"timezone": None},
    "which anyone may be given": {"arms": ARMS | {"nothing": {"only_if": "may_mail"}}},
}


def test_bad_settings_get_one_line_and_change_nothing(sqlite, tmp_path):
    live = start(sqlite)
    assert gets(live)
    before = stored(sqlite)
    for cause, changes in BAD_SETTINGS.items():
        assert cause in refusal(live.apply, MAILING | changes)
        assert cause in refusal(al.Campaign, MAILING | changes, tmp_path / "new.db")
    assert stored(sqlite) == before
    assert not (tmp_path / "new.db").exists()


def test_bad_keys_and_flags_get_one_line_and_change_nothing(sqlite):
    live = start(sqlite)
    assert gets(live)
    before = stored(sqlite)
    for field in "who", "may_mail":
        lacking = {name: value for name, value in ANN.items() if name != field}
        assert f"no field {field!r}" in refusal(live.decide, lacking)
        assert f"no column named {field!r}" in refusal(live.assign, table(3).drop(field))
    for blank in None, " ", float("nan"):
        assert "who is blank" in refusal(live.decide, ANN | {"who": blank})
    for key in 1.5, ["ann"], "a" * 201, "a\nb":
        assert "who must be a whole number, or text" in refusal(live.decide, ANN | {"who": key})
    for flag in "maybe", 2, 0.5, [True]:
        assert "is neither yes nor no" in refusal(live.decide, ANN | {"may_mail": flag})
    assert "3, who is blank" in refusal(live.assign, table(3, who=["a", "b", None]))
    assert "2, may_mail: 'stop'" in refusal(live.assign, table(2, may_mail=["y", "stop"]))
    assert "was rounded" in refusal(live.assign, table(2, who=["17", "1.2E+17"]))
    assert stored(sqlite) == before
    assert live.status().decisions == 1


def test_only_if_in_a_file(tmp_path, caplog):
    yes, no = ["yes", "Y", "TRUE", "1"], ["no", "N", "false", "0", "", "NA"]
    people = table(100, who=list(range(100)), may_mail=(yes + no) * 10)
    people.write_csv(tmp_path / "people.csv")
    live = start(budgets={"cash": {"total": 1000, "every": "day"}})
    live.assign(tmp_path / "people.csv")
    assert "'may_mail', which counts as no: 20" in caplog.text
    log = people.select("case", may=pl.col("may_mail").is_in(yes)).join(live.export(), "case")
    assert (log["probability_of_letter"] > 0).equals(log["may"], check_names=False)
    assert log.filter(arm="letter")["may"].unique().to_list() == [True]


def test_only_if_and_limits_over_http():
    transport = httpx.ASGITransport(create_app(start(), None), client=("127.0.0.1", 1))

    async def post(path, **fields):
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await client.post(path, json={"record": ANN | fields, "allowed": ["letter"]})

    flags = [False, "no", None, "maybe", True, "yes", 1]
    answers = [asyncio.run(post("/decide", may_mail=flag)) for flag in flags]
    assert [answer.status_code for answer in answers] == [409, 409, 409, 422, 200, 200, 409]
    assert "only if may_mail" in asyncio.run(post("/explain", may_mail=False)).text
    assert "limits[0]" in asyncio.run(post("/explain")).text


def test_a_unit_is_held_out_as_one_for_good(sqlite):
    settings = {"unit": "home", "holdout": 0.3, "seed": None}
    live, homes = start(sqlite, **settings), list(range(200))
    sides = live.assign(table(200, home=homes))["holdout"]
    assert 40 <= sides.sum() <= 80
    changes = [{"seed": 5}, {"features": {"x": {"range": [0, 2]}}}, {"limits": [ONCE]}]
    for turn, change in enumerate(changes):
        live.close()
        sql(sqlite, "DELETE FROM almoner_snapshots")
        live = al.Campaign.open(sqlite, clock=Clock())
        live.apply(MAILING | settings | change)
        again = live.assign(table(200, f"{turn}-", home=[f"{home:05}" for home in homes]))
        assert again["holdout"].equals(sides)
        assert set(again.filter("holdout")["arm"]) == {"nothing"}
    with live.one_commit():
        assert [live.decide(ANN | {"home": home}).holdout for home in homes] == sides.to_list()


def test_amounts_that_came_with_the_request_outlast_changes_and_expiry(anywhere):
    clock, settings = Clock(), {"wait": {"days": 1}}
    live = start(anywhere, clock, **settings)
    for arm in "refund", "repair":
        assert all(gets(live, arm, f"{arm} {index}") for index in range(3))
    assert cash(live) == (0, 33.9)
    arms = ARMS | {"refund": {"cost": {"cash": 1}}, "repair": {"cost": {"cash": {"max": "bid"}}}}
    live.apply(MAILING | settings | {"arms": arms, "features": FEATURES | {"a": FEATURES["x"]}})
    live.observe("refund 0", 1)
    live.observe("repair 0", 1, {"cash": 5})
    assert cash(live) == (8.1, 22.6)
    clock.now += DAY
    assert cash(live) == (24.5, 0)  # A bill that never came is charged at its max.
    live.observe("refund 1", 1)
    live.observe("repair 1", 0, {"cash": 2})
    live.correct("refund 0", reward=0)
    assert cash(live) == (18.3, 0)
    record = ANN | {"a": 0, "bid": 81.7}
    assert 0 < live.explain(record)["repair"].expected_cost["cash"] <= 81.7
    assert not gets(live, "repair", a=0, bid=81.8)
    assert gets(live, "repair", a=0, bid=81.7)


def test_explain_names_what_closed_an_arm():
    daily = {"budget": "cash", "at_most": 5, "every": "day", "where": {"who": "ann"}}
    live = start(limits=[TWICE, daily])
    assert [gets(live) for _ in range(3)] == [True, True, False]
    assert [arm.masked for arm in live.explain(ANN).values()] == [
        None,
        "limits[0] (at most 2 of letter within 30 days per who) is used up",
        None,
        "it may cost 8.2 of cash, and limits[1] (at most 5 of cash a day where who is ann) "
        "has 3.6 left",
    ]
    other = live.explain(ANN | {"who": "bob", "may_mail": "no"})
    assert [arm.masked for arm in other.values() if arm.masked] == [
        "only if may_mail, which is no here"
    ]


def test_the_command_explains_a_table_with_keys(sqlite, tmp_path, capsys):
    live = al.Campaign(MAILING | {"unit": "home", "limits": [ONCE | {"per": "who"}]}, sqlite)
    assert gets(live, home=1)
    table(2, who=["ann", "bob"], home=[1, 2]).write_csv(tmp_path / "people.csv")
    main(["explain", str(tmp_path / "people.csv"), "--store", sqlite, "--json"])
    assert capsys.readouterr().out.count("is used up") == 1


def test_the_export_carries_keys_and_flags_through_changes():
    live = start(unit="home", limits=[TWICE, ONCE | {"where": {"plan": "free"}}])
    live.decide(ANN | {"who": "007", "home": 12, "plan": None})
    live.assign(table(1, home=["h2"], plan=["free"], may_mail=[False]))
    live.apply(MAILING | {"features": FEATURES | {"plan": {"range": [0, 9]}}})
    live.decide(ANN | {"plan": 2})
    assert live.export().select("who", "home", "plan", "may_mail").rows() == [
        ("007", "12", None, "yes"),
        ("ann", "h2", "free", "no"),
        ("ann", None, "2.0", "yes"),
    ]


def test_dry_runs_store_nothing(store):
    live = start(store)
    assert gets(live)
    before = stored(store)
    preview = live.assign(table(30), dry_run=True)
    assert (preview["arm"] == "letter").sum() == 1
    assert live.apply(MAILING | {"limits": [ONCE]}, dry_run=True)
    assert live.explain(ANN)["letter"].masked is None
    assert stored(store) == before
    assert live.assign(table(30))["arm"].equals(preview["arm"])


@pytest.mark.parametrize(
    ("features", "spellings"),
    [
        ({}, [17, "017", 17.0, np.int64(17), " 17"]),
        ({}, [date(2030, 1, 2), "2030-01-02", "2030-01-02 00:00:00"]),
        ({"who": {"levels": ["yes", "no"]}}, ["yes", "Y", True, 1]),
    ],
)
def test_spellings_of_a_key_share_its_cap(features, spellings):
    live = start(features=FEATURES | features, limits=[ONCE | {"per": "who"}])
    assert sum(gets(live, who=who) for who in spellings) == 1


@pytest.mark.parametrize("where", [{"x": 0.5}, {"may_mail": True}, {"area": "n"}])
def test_a_new_limit_counts_by_any_field_that_was_stored(where):
    features = FEATURES | {"area": {"levels": ["n", "s"]}}
    live = start(features=features, limits=[])
    assert gets(live, area="N")
    live.apply(MAILING | {"features": features, "limits": [ONCE | {"where": where}]})
    assert not gets(live, area="n")


def test_a_crowded_window_errs_on_the_safe_side_and_only_a_little(sqlite):
    clock, dice, times = Clock(np.float64(1.9e9)), random.Random(0), []
    limit = ONCE | {"at_most": 50, "within": {"seconds": 64}}
    live = start(sqlite, clock, limits=[limit], budgets={"cash": {"total": 1000, "every": "day"}})
    with live.one_commit():
        for _ in range(600):
            clock.now += dice.randint(0, 4) / 8
            inside, near = (sum(at > clock.now - span for at in times) for span in (64, 66))
            given = gets(live)
            assert inside < 50 if given else near >= 50
            times += [clock.now] * given
    assert len(times) > 100


def test_status_shows_a_keys_fullest_window_and_forgets_a_slip():
    clock = Clock()
    live = start(None, clock, limits=[TWICE | {"budget": "cash", "at_most": 1.5}])
    for index in range(3):
        assert all(gets(live, id=f"{who}-{index}", who=who) for who in range(12))
        clock.now += 18 * DAY
    live.correct("11-1", costs={"cash": 75})
    assert (live.status().limits[0].used, live.status().limits[0].met) == (75.7, False)
    live.correct("11-1", costs={"cash": 0.75})
    assert (live.status().limits[0].used, live.status().limits[0].met) == (1.45, True)


def test_status_counts_an_expiry_once_though_another_process_records_it(store, monkeypatch):
    clock, copy = Clock(), State.copy
    live = start(store, clock, wait={"hours": 1}, limits=[{"budget": "cash", "at_most": 9}])
    other = al.Campaign.open(store, clock=clock)
    assert gets(live, "repair")
    clock.now += DAY
    monkeypatch.setattr(State, "copy", lambda state: gets(other, "nothing") and copy(state))
    (limit,) = live.status().limits
    assert (limit.used, limit.held, limit.met) == (8.2, 0, True)


def test_a_floor_per_key_is_met_once_every_key_that_came_has_reached_it():
    live = start(limits=[{"arms": ["letter"], "at_least": 1, "every": "week", "per": "who"}])
    met = []
    for id, (who, arm) in enumerate([("ann", "letter"), ("bob", "nothing"), ("bob", "letter")]):
        assert gets(live, arm, id, who=who)
        met.append(live.status().limits[0].met)
    live.cancel(0)
    assert [*met, live.status().limits[0].met] == [True, False, True, False]


@pytest.mark.parametrize("blank", ["N/A", "#N/A", " null "])
def test_a_word_for_a_blank_is_no_key(blank):
    live = start(limits=[{"arms": ["letter"], "at_most": 1, "per": "who"}])
    with pytest.raises(al.InputError, match="stands for a blank"):
        gets(live, "letter", 1, who=blank)


def test_a_cap_on_those_who_are_yes_refuses_a_field_in_other_words():
    live = start(limits=[{"arms": ["letter"], "at_most": 0, "where": {"rural": "yes"}}])
    with pytest.raises(al.InputError, match="rural: 'Rural' is neither yes nor no"):
        gets(live, "letter", 1, rural="Rural")


@pytest.mark.parametrize("clock", [1.9e9, lambda: 1.9e12, lambda: "now"])
def test_a_clock_gives_seconds(clock):
    with pytest.raises(al.InputError, match="seconds since 1970"):
        al.Campaign(start().spec, clock=clock)
