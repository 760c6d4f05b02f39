"""The rival that targeting has to beat: the best arm, or mix of arms, given at random."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog

from almoner.offline.estimate.estimators import Floats, Ints
from almoner.offline.logs.reader import Log


def best_mix(gains: Floats, costs: Floats, budgets: Floats, offered: NDArray[np.bool_]) -> Floats:
    """The chances m that maximise Σₐ mₐ·gainₐ, subject to Σₐ mₐ·costₐ ≤ each budget per decision.

    If no mix keeps the budgets, it is the cheapest arm alone.
    """
    dearest = np.where(costs.any(axis=0), costs.max(axis=0), 1.0)
    solved = linprog(
        (gains.min() - gains) / (np.ptp(gains) or 1.0),
        A_ub=(costs / dearest).T,
        b_ub=budgets / dearest,
        A_eq=np.ones((1, len(gains))),
        b_eq=[1.0],
        bounds=[(0, int(open_)) for open_ in offered],
    )
    cheapest = np.arange(len(gains)) == sizes(costs, budgets, offered).argmin()
    chances = np.asarray(solved.x if solved.success else cheapest, np.float64)
    mix: Floats = np.where(chances > 1e-9, chances, 0.0)
    return mix / float(mix.sum())


def sizes(costs: Floats, budgets: Floats, offered: NDArray[np.bool_]) -> Floats:
    """Each arm's costs in one number, as shares of the budgets; infinite if it is retired."""
    return np.where(offered, (costs / np.where(budgets > 0, budgets, 1.0)).sum(axis=-1), np.inf)


def arm_means(log: Log, rows: Ints, n_arms: int) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """By self-normalised weights on these rows: each arm's reward and costs, and if it has any."""
    rows = rows[log.arms[rows] >= 0]
    arms, weights = log.arms[rows], 1 / log.probabilities[rows]
    totals = np.bincount(arms, weights, n_arms)
    columns = np.column_stack([log.rewards[rows], log.costs[rows]])
    sums = np.column_stack([np.bincount(arms, weights * of, n_arms) for of in columns.T])
    means = sums / np.where(totals > 0, totals, 1.0)[:, None]
    return means[:, 0], means[:, 1:], totals > 0


def lotteries(
    log: Log, folds: list[Ints], sign: int, budgets: Floats, offered: NDArray[np.bool_]
) -> Floats:
    """A mix for each fold, chosen on the others: the best on its own rows would be flattered."""
    mixes = []
    for index in range(len(folds)):
        others = np.concatenate(folds[:index] + folds[index + 1 :])
        rewards, costs, tried = arm_means(log, others, len(offered))
        mixes.append(best_mix(sign * rewards, costs, budgets, offered & tried))
    return np.array(mixes)
