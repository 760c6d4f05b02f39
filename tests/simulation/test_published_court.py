import runpy
from pathlib import Path

import pytest

import almoner as al

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples/published_court.py"))
PUBLISHED = EXAMPLE["PUBLISHED"]
# The doubling strategy gives more rides than the paper's. The manual says so; the cause is unknown.
EXTRA_RIDES = {"doubling": 0.002}


@pytest.fixture(scope="module")
def figures():
    court, learner = al.problems.court(1e-7), al.LogisticBonus(n_features=5)
    return EXAMPLE["compare"](court, learner, runs=10, seed=0).figures()


@pytest.mark.parametrize("step", PUBLISHED)
def test_rewards_match_the_published_figure(figures, step):
    assert figures[step]["reward"] == pytest.approx(PUBLISHED[step][0], abs=0.002)


@pytest.mark.parametrize("step", PUBLISHED)
def test_rides_match_the_published_figure_but_for_the_known_gap(figures, step):
    gap = figures[step]["spent rides"] / 10_000 - PUBLISHED[step][1]
    assert gap == pytest.approx(EXTRA_RIDES.get(step, 0), abs=0.001)
