import json

import pytest

from almoner.errors import InputError
from almoner.tables.read import read_table


@pytest.fixture
def read(tmp_path):
    def read(text, name="log.txt"):
        (tmp_path / name).write_text(text)
        return read_table(tmp_path / name)

    return read


@pytest.mark.parametrize(
    ("ride", "none", "names"),
    [
        ("|a item:ride", "|a item:none", ["ride", "none"]),
        ("|a ride:1", "|a none:1", ["ride", "none"]),
        ("|a ride:1 none:0 km:2.5", "|a ride:0 none:1 km:{n}", ["ride", "none"]),
        ("'ride |a km:{n}", "'none |a km:0", ["ride", "none"]),
        ("ride|a km:{n}", "none|a km:0", ["ride", "none"]),
        ("'ride |a colour=c{n}", "'none |a colour=red", ["ride", "none"]),
        ("'e{n}a |a do=ride", "'e{n}b |a do=none", ["ride", "none"]),
        ("|a item:17 km:{n}.5", "|a item:18 km:0", ["17", "18"]),
    ],
)
def test_actions_keep_their_names_in_any_order(read, ride, none, names):
    orders = [(ride, none), (none, ride)] * 3
    text = "".join(
        f"shared |u x:1\n0:-1:0.5 {first}\n{second}\n\n".format(n=n)
        for n, (first, second) in enumerate(orders)
    )
    assert read(text).texts("arm") == names * 3


def test_features_have_the_values_that_vowpal_wabbit_gives_them(read):
    table = read("1:0:0.5 |u:0.1 age:300 new town:york | n:1 n:2 n :3 :4 likes=tea likes=jam\n")
    assert {name: table.texts(name)[0] for name in table.columns[3:]} == {
        **{"u.age": "30", "u.new": "0.1", "u.town": "york"},
        **{"n": "4", "0": "3", "1": "4", "likes": "jam tea"},
    }


def event(actions, **more):
    context = {"x": 1, "_multi": actions}
    fields = {"_label_cost": -1, "_label_probability": 0.5, "_labelIndex": 0, "a": [1, 2]}
    return json.dumps(fields | {"c": context} | more)


@pytest.mark.parametrize("name", ["log.dsjson", "log.json", "log.txt"])
def test_dsjson_skips_what_is_no_decision(read, name):
    decided = event([{"_tag": "ride"}, {"_tag": "none"}])
    lines = ["# checkpoint", decided, "[]", '{"RewardValue":1}', event([], a=[]), decided]
    table = read("\n".join(lines), name)
    assert (table.texts("arm"), table.where(1)) == (["ride", "ride"], f"{name}, row 6")


def test_dsjson_actions_with_no_tag_are_named_if_they_move(read):
    pair = [{"i": {"id": "ride"}}, {"i": {"id": "none"}}]
    assert read(f"{event(pair)}\n{event(pair[::-1])}").texts("arm") == ["ride", "none"]
    assert read(f"{event(pair)}\n{event(pair)}").texts("arm") == ["1", "1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ccb shared |u a\nccb action |a b\nccb slot 0:1:0.5 |s c\n", "CCB"),
        ("ccb action | b\nccb action | c\nccb slot |\n", "CCB"),
        ("slates shared 0.8 | a\nslates action 0 | b\nslates slot 0:0.5 | c\n", "slates"),
        ("ca 185.1:0.6:0.01 | a\n", "continuous"),
        ('{"c":{"_multi":[{}],"_slots":[{}]},"_outcomes":[{"_label_cost":0}]}', "CCB"),
        ('{"_label_cost":1,"c":{"_multi":[{"_slot_id":0}],"_slots":[{}]}}', "slates"),
        ("1:0:0.5 | a\n1:0:0.5| a\n", "row 2: .*a space before the bar"),
    ],
)
def test_other_kinds_of_log_are_refused_by_name(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
