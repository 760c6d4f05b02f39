"""Folded binary outcomes must stay right when the fit moves far from where they were folded."""

import numpy as np
import pytest
from scipy.special import expit

import almoner as al
from almoner.models.folded import FoldedSample
from almoner.models.gaussians import Gaussians
from almoner.models.statistics import LogisticStatistics


def folded(x, y, around):
    size = x.shape[1]
    statistics, beliefs = LogisticStatistics(1, size, 64), Gaussians(1, np.ones(size))
    for row, outcome in zip(x, y, strict=True):
        if statistics.add(0, row, outcome):
            statistics.fold(0, around, beliefs)
    return statistics


def errors(statistics, x, y, theta):
    """The gradient's error in standard errors, and the curvature's least and largest ratio."""
    curvature, pull = np.zeros((len(theta), len(theta))), np.zeros(len(theta))
    statistics.expand(0, theta, curvature, pull)
    curvature += np.tril(curvature, -1).T
    chances, ridge = expit(x @ theta), np.eye(len(theta))
    exact = x.T * (chances * (1 - chances)) @ x + ridge
    error = pull - curvature @ theta - x.T @ (y - chances)
    ratios = np.linalg.eigvals(np.linalg.solve(exact, curvature + ridge)).real
    return np.sqrt(error @ np.linalg.solve(exact, error)), ratios.min(), ratios.max()


def awkward_rows(count):
    """A constant, a number, a rare flag, a copy of the number, and a feature that is never set."""
    rng = np.random.default_rng(0)
    number, flag = rng.normal(size=count), rng.random(count) < 0.02
    x = np.column_stack([np.ones(count), number, flag, number, np.zeros(count)])
    return x, 1.0 * (rng.random(count) < 0.3)


@pytest.mark.parametrize("start", [-12.0, -1.5], ids=["far", "near"])
@pytest.mark.parametrize(("count", "most", "spread"), [(5000, 1e-4, 0.01), (100_000, 3, 0.25)])
def test_the_quadratic_follows_the_fit(start, count, most, spread):
    """The sample holds all of the first count, and one in eight of the second."""
    x, y = awkward_rows(count)
    statistics, theta = folded(x, y, np.array([start, 1, -2, 0, 0])), np.array([-1, 1, -3, 0.5, 0])
    assert errors(statistics, x, y, theta)[0] > 2 * most
    for point in theta + 1, theta:
        assert statistics.follow(0, point)
    assert not statistics.follow(0, theta)
    error, least, largest = errors(statistics, x, y, theta)
    assert error < most
    assert 1 - spread < least <= largest < 1 + spread


def test_rows_that_an_old_file_folded_are_not_lost():
    x, y = awkward_rows(3000)
    statistics = folded(x, y, np.full(5, -12.0))
    statistics.correction.complete[:] = False
    statistics.pull[0, 4] = 7.0  # Stands for what neither the moments nor the sample saw.
    assert statistics.follow(0, np.zeros(5))
    assert statistics.pull[0, 4] == pytest.approx(7.0)


def test_the_sample_is_even_in_time_and_blind_to_periods_and_stays_so_with_less_room():
    rows = np.array([np.arange(20_000.0), np.arange(20_000) % 2])
    sample, smaller = FoldedSample(1, 2, 1000), FoldedSample(2, 3, 400)
    for slot in range(20_000):
        sample.offer(0, rows, slot, 0.0)
    smaller.inherit(sample)
    for each, stride in (sample, 32), (smaller, 64):
        times, odd = each.rows[0, :2, : each.kept[0]]
        assert (times // stride).tolist() == list(range(-(-20_000 // stride)))
        assert odd.mean() == pytest.approx(0.5, abs=0.1)
        assert 2 ** each.levels[0] == stride


def test_single_updates_sorted_by_outcome_find_the_rate():
    policy = al.LogisticUCB(100, 4)  # So many arms leave room for few exact rows.
    for row in range(20_000):
        policy.update(0, row >= 17_000, [1, 0, 0, 0])
    assert policy.estimate([1, 0, 0, 0]).mean[0] == pytest.approx(0.15, abs=0.002)
