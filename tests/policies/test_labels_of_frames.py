import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import almoner as al

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.random((200, 3)), columns=["age", "need", "km"])
ARMS = pd.Series(RANDOM.integers(0, 2, 200))
REWARDS = X["need"] * ARMS + X["age"] * (1 - ARMS)
SHUFFLED = X[["km", "age", "need"]]


@pytest.fixture
def policy():
    policy = al.LinUCB(2, 3, seed=0)
    policy.update_many(ARMS, REWARDS, X)
    return policy


def test_features_go_by_their_names(policy, tmp_path):
    policy.save(tmp_path / "policy")
    expected = policy.copy().choose_many(X.to_numpy())
    numbered = pd.DataFrame(X.to_numpy())[[2, 0, 1]]
    for frame in (SHUFFLED, pl.DataFrame(SHUFFLED.to_dict("list")), numbered):
        assert_array_equal(al.load(tmp_path / "policy").choose_many(frame), expected)
    assert [policy.choose(row) for _, row in SHUFFLED.iterrows()] == expected.tolist()
    twin = policy.copy()
    policy.update(1, 5.0, SHUFFLED.iloc[0])
    twin.update(1, 5.0, X.iloc[0].tolist())
    assert_array_equal(policy.estimate(SHUFFLED.iloc[1]), twin.estimate(X.iloc[1].tolist()))


def test_a_budget_keeps_the_names(policy):
    with pytest.raises(al.InputError, match="no feature 'need'"):
        al.Budgeted(policy, [10], 100).choose(X.iloc[0].rename({"need": "want"}), costs=[0, 1])


def test_labels_that_contradict_positions_are_refused(policy):
    with pytest.raises(al.InputError, match="rewards has the rows of arms in another order"):
        policy.update_many(ARMS, REWARDS.sort_values(), X)
    with pytest.raises(al.InputError, match="values is labelled with the arms in another order"):
        policy.choose(X.iloc[0], values=pd.Series({1: 5.0, 0: 1.0}))
    with pytest.raises(al.InputError, match="repeats the name"):
        policy.choose_many(X[["age", "age", "km"]])
