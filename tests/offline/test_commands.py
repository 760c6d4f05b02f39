import base64
import json
import re
from xml.etree import ElementTree

import polars as pl
import pytest

import almoner as al
from almoner.cli import main

MARKUP = "<i>$a$ & 北</i>"
CAMPAIGN = f"""
horizon = 1000
holdout = 0.2
reward = {{ field = "came", kind = "binary" }}
features = {{ need = {{ range = [0, 1] }} }}
budgets = {{ "{MARKUP}" = 400 }}
log = {{ arm = "arm", probability = "probability" }}
[arms.nothing]
[arms.call]
cost."{MARKUP}" = 1
[arms."{MARKUP}"]
cost."{MARKUP}" = 2
[[fairness]]
budget = "{MARKUP}"
by = "area"
shares = {{ north = 0.5, "{MARKUP}" = 0.5 }}
"""


@pytest.fixture
def files(world, tmp_path):
    log = world.log(5000).with_columns(
        pl.col("area", "given").replace({"south": MARKUP, "visit": MARKUP})
    )
    log.rename({"given": "arm", "chance": "probability"}).write_csv(tmp_path / "log.csv")
    (tmp_path / "campaign.toml").write_text(CAMPAIGN, encoding="utf-8")
    return [str(tmp_path / "campaign.toml"), str(tmp_path / "log.csv")]


def as_json(capsys, *command):
    main([*command, "--json"])
    return json.loads(capsys.readouterr().out)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("command", ["replay", "frontier"])
def test_users_text_stays_text_in_the_page_and_its_figures(files, tmp_path, capsys, command):
    main([command, *files, "--report", str(tmp_path / "page.html")])
    assert f"“{MARKUP}”" in capsys.readouterr().out
    html = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<i>" not in html
    assert (
        html.index("a lottery with the same money")
        < html.index("That beats giving")
        < html.index("<h2>")
    )
    figures = [
        ElementTree.fromstring(base64.b64decode(f)) for f in re.findall('base64,(.*?)"', html)
    ]
    assert len(figures) >= 3
    assert MARKUP in set(figures[-1].itertext())


@pytest.mark.parametrize("command", ["replay", "frontier"])
def test_a_report_never_replaces_an_input(files, capsys, command):
    with pytest.raises(SystemExit, match="2"):
        main([command, *files, "--report", files[1]])
    assert "also an input" in capsys.readouterr().err


def test_json_has_the_same_numbers_as_python(files, capsys):
    own = as_json(capsys, "replay", *files, "--runs", "2")["policies"]["campaign"]
    expected = al.replay(*files, runs=2).policies["campaign"]
    assert (own["reward"], tuple(own["interval"])) == (expected.reward, expected.interval)
    assert own["spent"] == expected.spent
    traced = as_json(capsys, "frontier", *files, "--scales", "0.5", "2")
    assert [step["total"] for step in traced["budgets"][MARKUP]] == [200, 400, 800]
    assert traced["fairness"][0][-1]["tolerance"] is None
    learned = as_json(capsys, "evaluate", *files)["reward"]["doubly_robust"]
    assert learned == traced["campaign"]["reward"]


def test_a_policy_can_be_a_column(files, capsys):
    pl.read_csv(files[1]).with_columns(plan=pl.lit("call")).write_csv(files[1])
    by_column = as_json(capsys, "evaluate", *files, "--column", "plan")
    assert by_column == as_json(capsys, "evaluate", *files, "--arm", "call")
    assert by_column["spend"][MARKUP]["doubly_robust"]["value"] == 1
    with pytest.raises(SystemExit, match="2"):
        main(["evaluate", *files, "--column", "area"])
    assert "log.csv, row 2, area: " in capsys.readouterr().err


def test_logs_are_joined_and_rivals_and_targets_named(files, capsys):
    paired = as_json(
        capsys, "evaluate", *files, files[1], "--arm", "call", "--against-arm", "nothing"
    )
    assert paired["log"]["used"] == 10_000
    assert paired["difference"]["spend"][MARKUP]["value"] == 1
    main(["frontier", *files, "--scales", "0", "--target", "0.3"])
    assert re.search(
        r"A budget of about \d+ for .* reaches 30.0% in “came”", capsys.readouterr().out
    )


def test_a_warm_start_is_kept_and_happens_once(files, tmp_path, capsys):
    store = tmp_path / "campaign.db"
    assert as_json(capsys, "apply", files[0], "--store", str(store))["created"]
    with pytest.raises(SystemExit, match="2"):
        main(["warm-start", files[0], files[0], "--store", str(store)])
    assert as_json(capsys, "warm-start", *files, "--store", str(store))["learned"] == 5000
    assert as_json(capsys, "warm-start", *files, "--store", str(store))["learned"] == 0
    with al.Campaign(files[0], store) as campaign:
        assert campaign.status().budgets[MARKUP].spent == 0
        arms = campaign.explain({"need": 0.9, "area": "north"})
    assert arms["call"].expected_reward > arms["nothing"].expected_reward + 0.25


def test_a_live_campaigns_export_can_be_evaluated_but_not_replayed(world):
    older = {"arm": "given", "probability": {"nothing": 0.5, "call": 0.25, "visit": 0.25}}
    spec, people = world.campaign(log=older, holdout=0.2), world.log(2000)
    campaign = al.Campaign(spec)
    for record in people.iter_rows(named=True):
        decision = campaign.decide(record)
        campaign.observe(decision.id, record["need"] > 0.5 or decision.arm != "nothing")
    result = al.evaluate(spec, campaign.export(), "nothing")
    assert result.log.adaptive
    low, high = result.reward.inverse_propensity.interval
    assert low < (people["need"] > 0.5).mean() < high
    with pytest.raises(al.InputError, match=r"adaptive.*not valid"):
        al.replay(spec, campaign.export())


@pytest.mark.parametrize(
    "changes",
    [
        {"budgets": {}, "arms": {"nothing": {}, "call": {}, "visit": {}}, "fairness": []},
        {"budgets": {"cash": 0}},
        {"reward": {"field": "came", "kind": "number", "range": [0, 1]}, "features": {}},
    ],
)
def test_the_plainest_campaigns_have_pages_too(world, changes):
    campaign, log = world.campaign(**changes), world.log(8000)
    replayed, traced = al.replay(campaign, log, runs=2), al.frontier(campaign, log)
    pays = campaign["budgets"] != {"cash": 0}
    for page in (al.replay_page(replayed), al.frontier_page(traced)):
        assert ("That beats giving everyone the fallback" in page.html()) == pays
