"""Values that come in another coding than the declared one."""

import polars as pl
import pytest

import almoner as al

AGE, DISTRICT = {"range": [18, 80]}, {"levels": ["north", "south"]}


def spec(feature):
    return {
        "horizon": 2000,
        "id": "id",
        "reward": {"kind": "binary"},
        "features": {"field": feature},
        "budgets": {"cash": 500},
        "arms": {"nothing": {}, "gift": {"cost": {"cash": 1}}},
    }


def people(values):
    return pl.DataFrame({"id": range(len(values)), "field": values})


@pytest.mark.parametrize(
    ("levels", "given", "meant"),
    [
        (["06520", "10001"], 6520, "06520"),
        (["06520", "10001"], 6520.0, "06520"),
        ([7, 8], "007", "7"),
        (["01", "001"], 1, None),
        (["01", "1"], 1, "1"),
        ([True, False], 1, "true"),
        ([True, False], "No", "false"),
        (["yes", "no"], False, "no"),
        ([0, 1], "TRUE", "1"),
        ([0, 1, 2], "yes", None),
        (["north", "south"], "N", None),
    ],
)
def test_a_plain_alias_is_matched_in_records_and_files_alike(levels, given, meant):
    campaign = al.Campaign(spec({"levels": levels}))
    campaign.decide({"field": given})
    campaign.assign(people([given]))
    assert campaign.export()["field"].to_list() == [meant, meant]


@pytest.mark.parametrize(
    ("feature", "values", "message"),
    [
        (DISTRICT, ["N", "S"] * 50, "100% of the values are not among its levels .'north', 'so"),
        (DISTRICT, ["N", "S", "S", "north", *[None] * 6] * 10, "75% of the values"),
        (AGE, list(range(216, 960, 6)), "100% of the values are far outside its range, 18 to 80"),
    ],
)
def test_a_mostly_miscoded_file_is_refused_before_it_spends_or_teaches(feature, values, message):
    campaign, table = al.Campaign(spec(feature)), people(values)
    with pytest.raises(al.InputError, match=f"field: {message}"):
        campaign.assign(table)
    with pytest.raises(al.InputError, match=f"field: {message}"):
        al.warm_start(campaign, table.with_columns(arm=pl.lit("gift"), reward=1))
    assert (campaign.status().decisions, campaign.status().learned) == (0, 0)


@pytest.mark.parametrize(
    ("feature", "values"),
    [
        (DISTRICT, ["N", "S"] * 5),
        (DISTRICT, [None, "NA"] * 50),
        (DISTRICT, (["north"] * 9 + ["west"]) * 10),
        (AGE, [None] * 100),
        (AGE, [95] * 100),
    ],
)
def test_a_small_blank_or_slightly_odd_file_passes_unremarked(feature, values):
    campaign = al.Campaign(spec(feature))
    assert len(campaign.assign(people(values))) == len(values)
    assert campaign.status().notes == []


@pytest.mark.parametrize(("feature", "good", "bad"), [(DISTRICT, "north", "N"), (AGE, 30, 360)])
def test_status_names_a_field_while_recent_records_are_miscoded(feature, good, bad, sqlite):
    def notes_after(value, count):
        with al.Campaign(spec(feature), sqlite) as campaign, campaign.one_commit():
            for _ in range(count):
                campaign.decide({"field": value})
        with al.Campaign.open(sqlite) as campaign:
            return campaign.status().notes

    assert notes_after(good, 1000) == []
    assert "recent values of 'field'" in notes_after(bad, 100)[0]
    assert not any("recent values" in note for note in notes_after(good, 200))


def test_declaring_the_level_is_the_way_out():
    campaign = al.Campaign(spec(DISTRICT))
    for _ in range(50):
        campaign.decide({"field": "west"})
    assert campaign.status().notes
    campaign.apply(spec({"levels": ["north", "south", "west"]}))
    assert len(campaign.assign(people(["west"] * 50))) == 50
    assert campaign.status().notes == []
