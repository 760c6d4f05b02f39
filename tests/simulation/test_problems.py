from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import optimize, special, stats

import almoner as al
from almoner.compiled import Random
from almoner.models.request import Request

problems = al.problems
MUSHROOMS = Path(__file__).parents[3] / "shared/data/mushroom.csv"


def started(problem, seed=0):
    world, request, random = problem.world.fresh(), Request(problem.shape), Random(seed)
    world.start(request, random)
    return world, request, random


def outcomes(problem, arm, count):
    world, request, random = started(problem)
    return np.array([world.outcome(request, arm, random) for _ in range(count)]), random.state


@pytest.mark.parametrize(
    ("problem", "law"),
    [
        (problems.gaussian([0, 3], noise=2), stats.norm(3, 2)),
        (problems.bounded([0, 0.3], concentration=2), stats.beta(0.6, 1.4)),
        (problems.heavy_tailed([0, 3], noise=2, freedom=3), stats.t(3, 3, 2 / 3**0.5)),
    ],
)
def test_outcomes_follow_their_law_and_use_the_same_numbers_for_any_arm(problem, law):
    drawn, state = outcomes(problem, 1, 5000)
    assert stats.kstest(drawn, law.cdf).pvalue > 0.01
    assert outcomes(problem, 0, 5000)[1] == state


def test_bernoulli_outcomes():
    drawn, _ = outcomes(problems.bernoulli([0.1, 0.7]), 1, 5000)
    assert set(drawn) == {0, 1}
    assert drawn.mean() == pytest.approx(0.7, abs=0.02)


@pytest.mark.parametrize(
    ("make", "norm", "link"),
    [(problems.linear, 1, np.array), (problems.logistic, 3, special.expit)],
)
def test_contextual_defaults(make, norm, link):
    world, request, random = started(make())
    assert np.linalg.norm(world.parameters, axis=1) == pytest.approx([norm] * 10)
    contexts = []
    for _ in range(300):
        world.draw(request, random)
        assert world.means == pytest.approx(link(world.parameters @ request.x[0]))
        contexts.extend(request.x[0] * 20**0.5)
    assert stats.kstest(contexts, "norm").pvalue > 0.01


@pytest.mark.parametrize(
    ("options", "fixed"),
    [
        ({}, False),
        ({"seed": 3}, True),
        ({"parameters": np.eye(2)}, True),
        ({"costs": [0, 1], "budget": 0.5}, True),
    ],
)
def test_when_runs_share_their_parameters(options, fixed):
    problem = problems.linear(2, 2, **options)
    first, second = (started(problem, seed)[0].parameters for seed in (1, 2))
    assert np.array_equal(first, second) == fixed


@pytest.mark.parametrize(("actions", "distinct"), [("fixed", 1), ("changing", 60)])
def test_action_sets_change_in_size(actions, distinct):
    world, request, random = started(problems.linear(5, 3, actions=actions, min_arms=2))
    sizes, firsts = set(), set()
    for _ in range(60):
        world.draw(request, random)
        count = request.n_arms
        assert world.means[:count] == pytest.approx(request.x[:count] @ world.parameters[0])
        sizes.add(count)
        firsts.add(request.x[0, 0])
    assert (sizes, len(firsts)) == ({2, 3, 4, 5}, distinct)


def test_the_optimum_of_arms_is_that_of_the_linear_program():
    means, costs = np.array([0.1, 0.5, 0.9, 0.7]), np.array([[0, 0], [1, 0], [4, 1], [1, 2]])
    exact = optimize.linprog(-means, costs.T, [1.5, 0.5], np.ones((1, 4)), [1])
    best = problems.bernoulli(means, costs=costs, budget=[1.5, 0.5]).optimum
    assert best.reward == pytest.approx(-exact.fun, abs=1e-5)
    assert best.prices == pytest.approx(-exact.ineqlin.marginals, abs=1e-4)


def test_the_optimum_of_a_linear_problem_treats_the_top_quantile():
    problem = problems.linear(2, 1, parameters=[[0], [1]], costs=[0, 1], budget=0.2)
    threshold = stats.norm.ppf(0.8)
    assert problem.optimum.prices == pytest.approx([threshold], abs=0.02)
    assert problem.optimum.reward == pytest.approx(stats.norm.pdf(threshold), abs=0.01)


@pytest.mark.parametrize(("tolerance", "reward"), [(1e-7, 0.4688), (0.025, 0.4731), (None, 0.4832)])
def test_court_optima(tolerance, reward):
    assert problems.court(tolerance).optimum.reward == pytest.approx(reward, abs=1e-4)


def test_labels_become_arms_and_columns_become_features():
    frame = pl.DataFrame({"size": [1, None, 3], "Kind": ["b", "a", "b"], "hue": ["x", "y", "x"]})
    world = problems.from_labels(frame, "kind").world
    assert world.truth.tolist() == [[0, 1], [1, 0], [0, 1]]
    assert world.requests.x[:, 0].tolist() == [[1, -1, 1, 0], [1, 0, 0, 1], [1, 1, 1, 0]]


def test_numbered_labels_are_arms_in_the_order_of_their_values():
    world = problems.from_labels(pl.DataFrame({"y": [10, 2, 1]}), "y").world
    assert world.truth.argmax(axis=1).tolist() == [2, 1, 0]


@pytest.mark.skipif(not MUSHROOMS.exists(), reason="needs the mushroom data")
def test_a_file_without_a_header_keeps_its_first_row():
    world = problems.from_labels(MUSHROOMS, 0, header=False).world
    assert world.truth.sum(axis=0).tolist() == [4208, 3916]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: problems.bernoulli([0.5, 2]), r"means\[1\]"),
        (lambda: problems.bernoulli([]), "1 to"),
        (lambda: problems.gaussian([np.nan]), "finite"),
        (lambda: problems.heavy_tailed([0], freedom=2), "freedom"),
        (lambda: problems.bernoulli([0, 1], costs=[0, 1]), "together"),
        (lambda: problems.bernoulli([0, 1], costs=[1, 1], budget=1), "fallback"),
        (lambda: problems.bernoulli([0, 1], costs=[0, 1, 2], budget=1), "shape"),
        (lambda: problems.linear(10**6, 2000), "limit"),
        (lambda: problems.linear(actions="moving"), "actions"),
        (lambda: problems.linear(min_arms=2), "needs actions"),
        (lambda: problems.logistic(parameters=[1, 2]), "parameters"),
        (lambda: problems.from_labels(pl.DataFrame({"y": ["a", "a"]}), "y"), "two different"),
        (lambda: problems.from_labels(pl.DataFrame({"y": ["a", None, "b"]}), "y"), "row 2"),
        (lambda: problems.from_labels("absent.csv", 0, header=False), "cannot be read"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(al.InputError, match=message):
        make()


def test_a_campaign_is_a_policy_for_a_problem_in_its_own_terms():
    file = {
        "horizon": 1000,
        "reward": {"field": "came", "kind": "binary"},
        "features": {"need": {"range": [0, 1]}},
        "budgets": {"cash": 500},
        "arms": {"nothing": {}, "ride": {"cost": {"cash": 2}}},
    }
    need = np.linspace(0, 1, 200)
    means = np.column_stack([np.full(200, 0.1), 0.1 + 0.8 * need])
    problem = problems.from_campaign(file, pl.DataFrame({"need": need}), means)
    assert problem.optimum.reward == pytest.approx(0.1 + 0.8 * need[150:].sum() / 200, abs=1e-4)
    figures = al.simulate(problem, {"c": al.Campaign(file)}, 1000, runs=5).figures()["c"]
    assert 480 <= figures["spent cash"] <= 500
    assert figures["gain"] > 0.8


def test_rows_in_order_come_in_turn_and_every_run_starts_at_the_first():
    problem = problems.from_arrays([[0.5], [0.25], [0.0]], in_order=True)
    history = al.simulate(problem, {"only": al.UCB(1)}, 4, runs=3, workers=1).history()
    assert (history["reward"] * history["round"]).to_list() == pytest.approx(
        [0.5, 0.75, 0.75, 1.25]
    )
