import numpy as np
import pytest
from scipy import stats

from almoner.compiled import Random, bind
from almoner.compiled.random import Halton


def draws(method, *arguments, count=200_000):
    draw = bind(method, *arguments)
    return np.array([draw(*arguments) for _ in range(count)])


def test_bits_are_the_published_splitmix64_sequence():
    random = Random(0)
    random.state = 1234567
    assert [random.bits() for _ in range(2)] == [6457827717110365317, 3203168211198807973]


@pytest.mark.parametrize(
    ("name", "arguments", "law"),
    [
        ("uniform", (), stats.uniform()),
        ("normal", (), stats.norm()),
        ("gamma", (0.3,), stats.gamma(0.3)),
        ("gamma", (7.5,), stats.gamma(7.5)),
        ("beta", (2.0, 40.0), stats.beta(2, 40)),
    ],
)
def test_draws_follow_their_law(name, arguments, law):
    random = Random(1)
    assert stats.kstest(draws(getattr(random, name), *arguments), law.cdf).pvalue > 0.001


def test_normal_tails_have_their_weight():
    random = Random(2)
    beyond = (np.abs(draws(random.normal, count=2_000_000)) > 3.8).sum()
    assert stats.binomtest(int(beyond), 2_000_000, 2 * stats.norm.sf(3.8)).pvalue > 0.001


def test_paths_give_different_streams():
    paths = [(0,), (0, 0), (0, 1), (1,), (None,), (None,)]
    assert len({Random(*path).state for path in paths}) == len(paths)


def test_halton_points_integrate_far_better_than_sampling():
    points = Halton(3)
    points = draws(points.uniform, count=3 * 20_000).reshape(-1, 3)
    assert points.prod(axis=1).mean() == pytest.approx(1 / 8, abs=2.5e-4)  # Sampling errs by 1e-3.


def test_halton_has_as_many_dimensions_as_are_asked_for():
    points = Halton(9)
    second = draws(points.uniform, count=18)[9:]
    assert 1 / second == pytest.approx([2, 3, 5, 7, 11, 13, 17, 19, 23], rel=1e-5)
