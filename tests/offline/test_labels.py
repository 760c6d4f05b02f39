"""A policy's labels are obeyed, or refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import almoner as al


@pytest.fixture(scope="module")
def log(world):
    return pd.DataFrame(world.log(1500).with_columns(vip=pl.col("need") > 0.6).to_dict())


@pytest.fixture(scope="module")
def rule(log):
    return pd.Series(np.where(log["vip"], "call", "nothing"))


class Vips:
    def arms_for(self, table):
        return np.where(table.numbers("vip") == 1, "call", "nothing")


def test_every_labelled_form_of_one_rule_scores_alike(world, log, rule):
    log = log.assign(came=log["came"].where(log.index >= 10))
    indicators = pd.get_dummies(rule)
    assert list(indicators) == ["call", "nothing"]
    expected = al.evaluate(world.campaign(), log, rule.to_numpy()).reward
    for policy in (
        rule.sort_values(),
        indicators.sort_values("call"),
        pl.DataFrame(indicators.to_dict("list")),
        Vips(),
    ):
        assert al.evaluate(world.campaign(), log, policy).reward == expected


def test_labels_that_cannot_be_matched_are_refused(world, log, rule):
    for source, policy, message in [
        (pl.DataFrame(log.to_dict("list")), rule.sort_values(), "index is not the log's"),
        (log.sort_values("need"), rule, "index is not the log's"),
        (log, rule.set_axis(rule.index + 1), "index is not the log's"),
        (log, pd.get_dummies(rule).rename(columns={"call": "cal"}), "column 'cal' is not an arm"),
    ]:
        with pytest.raises(al.InputError, match=message):
            al.evaluate(world.campaign(), source, policy)


def test_arrays_go_by_position_so_contrary_labels_are_refused(log, rule):
    arms, chosen = (log["given"] != "nothing") * 1, (rule == "call") * 1
    with pytest.raises(al.InputError, match="policy and arms have different indexes"):
        al.estimate_value(arms, log["came"], log["chance"], chosen.sort_values())
    arrays = (
        arms.to_numpy(),
        log["came"].to_numpy(),
        log["chance"].to_numpy() * (1 + arms.to_numpy()),
    )
    with pytest.raises(al.InputError, match="policy has an index that is out of order"):
        al.estimate_value(*arrays, chosen.sort_values())
    assert al.estimate_value(*arrays, chosen) == al.estimate_value(*arrays, chosen.to_numpy())
    with pytest.raises(al.InputError, match="policy has named columns"):
        al.estimate_value(arms, log["came"], log["chance"], pd.get_dummies(rule))
