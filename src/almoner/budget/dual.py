"""Prices that are optimal for a sample of requests."""

import math
from typing import ClassVar

import numpy as np

from almoner import checks
from almoner.budget.rules.constraints import Constraints
from almoner.compiled import Floats, Ints, Part, kernel
from almoner.compiled.arrays import add_scaled, copy, dot, fill

# An arm this many temperatures behind the best has a share below one in 100,000.
FAR_BEHIND = 12.0
_LEAST_DAMPING = 1e-7


class Dual(Part):
    """Minimises  mean over rows of τ·ln Σₐ exp((scoreₐ − ⟨costₐ, λ⟩)/τ) + ⟨allowance, λ⟩,  λ ≥ 0.

    As τ → 0 this is the dual of the best static randomised policy. The method is Newton's with
    Levenberg–Marquardt damping, each term of which scales with its costs, so no unit matters.
    Rows with the same groups form a cell: parity is then paid for per cell and not per row.
    """

    transient: ClassVar[bool] = True

    scores: Floats  # −∞ where an arm cannot be had.
    costs: Floats
    weights: Floats  # Of the rows, with a mean of 1.
    cells: Ints
    n_rows: int
    n_cells: int
    cell_groups: Ints
    cell_weights: Floats
    cell_prices: Floats
    cell_spend: Floats
    cell_covariance: Floats
    covariance: Floats
    allowances: Floats
    scale: float  # How much a choice typically matters.
    headroom: float  # How many times over a price may outweigh any difference of scores.
    stiffness: Floats
    ceilings: Floats
    gradient: Floats
    hessian: Floats
    trial: Floats
    slope: Floats
    net: Floats
    spend: Floats

    def __init__(self, constraints: Constraints, rows: int, n_arms: int) -> None:
        count, n_budgets = len(constraints.caps), constraints.n_budgets
        cells = min(rows, math.prod(constraints.sizes.tolist()))
        checks.fits_in_memory("mixes of groups × budgets²", cells, n_budgets, n_budgets)
        self.scores, self.costs = np.zeros((rows, n_arms)), np.zeros((rows, n_arms, n_budgets))
        self.cells, self.weights = np.zeros(rows, np.int64), np.ones(rows)
        self.cell_groups = np.zeros((cells, len(constraints.sizes)), np.int64)
        self.cell_weights = np.zeros((cells, count))
        self.cell_prices, self.cell_spend = np.zeros((2, cells, n_budgets))
        self.covariance = np.zeros((n_budgets, n_budgets))
        self.cell_covariance = np.zeros((cells, n_budgets, n_budgets))
        self.allowances, self.stiffness, self.ceilings = np.zeros((3, count))
        self.gradient, self.trial, self.slope = np.zeros((3, count))
        self.headroom = 100.0
        self.hessian = np.zeros((count, count))
        self.net, self.spend = np.zeros(n_arms), np.zeros(n_budgets)

    @kernel(inline=True)
    def clear(self) -> None:
        self.n_rows = self.n_cells = 0

    @kernel
    def append(self, constraints: Constraints, n_arms: int, groups: Ints) -> None:
        """Take in the row whose scores and costs were just written at `n_rows`."""
        for arm in range(n_arms, self.scores.shape[1]):
            self.scores[self.n_rows, arm] = -math.inf
        found = self.n_cells
        for cell in range(self.n_cells):
            same = True
            for rule in range(len(groups)):
                same &= self.cell_groups[cell, rule] == groups[rule]
            found = cell if same else found
        if found == self.n_cells:
            copy(groups, self.cell_groups[found])
            constraints.weigh(groups, self.cell_weights[found])
            self.n_cells += 1
        self.cells[self.n_rows] = found
        self.n_rows += 1

    @kernel
    def mean_weight(self, j: int) -> float:
        """A constraint's weight, over the rows."""
        total = 0.0
        for row in range(self.n_rows):
            total += self.weights[row] * self.cell_weights[self.cells[row], j]
        return total / self.n_rows

    @kernel
    def minimise(
        self, constraints: Constraints, prices: Floats, softness: float, tolerance: float
    ) -> float:
        """Improve `prices` at τ = softness·scale, until a step would gain under tolerance·scale."""
        self._measure(constraints)
        temperature, damping = softness * self.scale, 1e-3
        for j in range(len(prices)):
            prices[j] = min(prices[j], self.ceilings[j])
        value = self.evaluate(constraints, prices, temperature)
        self._differentiate(constraints)
        for _ in range(60):
            promised = self._propose(prices, damping)
            if promised < tolerance * self.scale:
                copy(self.trial, prices)
                break
            reached = self.evaluate(constraints, self.trial, temperature)
            if value - reached > 0.75 * promised:
                damping = max(damping / 6.0, _LEAST_DAMPING)
            elif value - reached < 0.25 * promised:
                damping *= 8.0
            if reached < value:
                value = reached
                copy(self.trial, prices)
                self._differentiate(constraints)
        return temperature

    @kernel(reorder=True)
    def evaluate(self, constraints: Constraints, prices: Floats, temperature: float) -> float:
        """The objective. Also sums each cell's spend, and its covariance over the arms."""
        for cell in range(self.n_cells):
            constraints.unit_prices(prices, self.cell_weights[cell], self.cell_prices[cell])
        fill(self.cell_spend[: self.n_cells], 0.0)
        fill(self.cell_covariance[: self.n_cells], 0.0)
        scores, costs, net, cells = self.scores, self.costs, self.net, self.cells
        units, spend, n_budgets = self.cell_prices, self.cell_spend, costs.shape[2]
        total = 0.0
        for row in range(self.n_rows):
            cell, best, top, second = cells[row], 0, -math.inf, -math.inf
            for arm in range(len(net)):
                value = scores[row, arm] - dot(costs[row, arm], units[cell], n_budgets)
                net[arm] = value
                second = max(second, min(top, value))
                best = arm if value > top else best
                top = max(top, value)
            weight = self.weights[row]
            total += weight * top
            if second > top - FAR_BEHIND * temperature:
                total += weight * self._mix(row, top, temperature)
            else:
                for budget in range(n_budgets):
                    spend[cell, budget] += weight * costs[row, best, budget]
        for i in range(self.n_cells * n_budgets * n_budgets if temperature > 0.0 else 0):
            self.cell_covariance.flat[i] /= temperature
        return total / self.n_rows + dot(prices, self.allowances, len(prices))

    @kernel(reorder=True)
    def _mix(self, row: int, top: float, temperature: float) -> float:
        """Share a close call among its arms. Returns what smoothing adds to the best score."""
        shares, spend, costs = self.net, self.spend, self.costs[row]
        covariance, total = self.cell_covariance[self.cells[row]], 0.0
        for arm in range(len(shares)):
            behind = (top - shares[arm]) / temperature
            shares[arm] = (
                1.0 if behind == 0.0 else math.exp(-behind) if behind < FAR_BEHIND else 0.0
            )
            total += shares[arm]
        for b in range(len(spend)):
            mean = 0.0
            for arm in range(len(shares)):
                mean += shares[arm] * costs[arm, b]
            spend[b] = mean / total
            self.cell_spend[self.cells[row], b] += self.weights[row] * spend[b]
        for arm in range(len(shares)):
            for b in range(len(spend) if shares[arm] > 0.0 else 0):
                apart = self.weights[row] * shares[arm] / total * (costs[arm, b] - spend[b])
                for c in range(len(spend)):
                    covariance[b, c] += apart * (costs[arm, c] - spend[c])
        return temperature * math.log(total)

    @kernel
    def _differentiate(self, constraints: Constraints) -> None:
        """A cell's weights differ from the first cell's in a few places, which saves work."""
        source, first, hessian = constraints.source, self.cell_weights[0], self.hessian
        copy(self.allowances, self.gradient)
        fill(hessian, 0.0)
        fill(self.covariance, 0.0)
        for cell in range(self.n_cells):
            weights, covariance = self.cell_weights[cell], self.cell_covariance[cell]
            for b in range(len(covariance)):
                add_scaled(self.covariance[b], 1.0 / self.n_rows, covariance[b], len(covariance))
            for j in range(len(source)):
                self.gradient[j] -= weights[j] * self.cell_spend[cell, source[j]] / self.n_rows
                for i in range(len(source) if weights[j] != first[j] else 0):
                    term = (weights[j] - first[j]) * covariance[source[j], source[i]] / self.n_rows
                    hessian[j, i] += term * weights[i]
                    hessian[i, j] += term * first[i]
        for j in range(len(source)):
            for i in range(len(source)):
                hessian[j, i] += first[j] * first[i] * self.covariance[source[j], source[i]]

    @kernel(reorder=True)
    def _propose(self, prices: Floats, damping: float) -> float:
        """Minimise the damped quadratic model a price at a time. Returns its promised gain."""
        trial, slope = self.trial, self.slope
        copy(prices, trial)
        copy(self.gradient, slope)
        promised = 0.0
        for _ in range(200):
            gained = 0.0
            for j in range(len(trial)):
                if self.stiffness[j] == 0.0:
                    continue
                curvature = self.hessian[j, j] + damping * self.stiffness[j]
                step = min(max(trial[j] - slope[j] / curvature, 0.0), self.ceilings[j]) - trial[j]
                if step != 0.0:
                    gained -= step * (slope[j] + 0.5 * curvature * step)
                    trial[j] += step
                    slope[j] += step * damping * self.stiffness[j]
                    add_scaled(slope, step, self.hessian[j], len(slope))
            promised += gained
            if gained <= 1e-5 * promised:
                break
        return promised

    @kernel(reorder=True)
    def _measure(self, constraints: Constraints) -> None:
        """Find how far apart the scores of a row are, and its costs under each constraint."""
        scores, costs, sizes = self.scores, self.costs, self.cell_spend
        finest, lead, widest, choices = self.spend, 0.0, 0.0, 0
        fill(sizes[: self.n_cells], 0.0)
        fill(finest, math.inf)
        for row in range(self.n_rows):
            top, bottom, total, count = -math.inf, math.inf, 0.0, 0
            for arm in range(scores.shape[1]):
                score = scores[row, arm]
                if score > -math.inf:
                    top, bottom = max(top, score), min(bottom, score)
                    total += score
                    count += 1
            lead, choices = lead + top - total / count, choices + count
            widest = max(widest, top - bottom, 1e-6 * abs(top))
            for b in range(len(finest)):
                least = math.inf
                for arm in range(scores.shape[1]):
                    if scores[row, arm] > -math.inf and abs(costs[row, arm, b]) < abs(least):
                        least = costs[row, arm, b]
                for arm in range(scores.shape[1]):
                    apart = abs(costs[row, arm, b] - least)
                    if scores[row, arm] > -math.inf and apart > 0.0:
                        sizes[self.cells[row], b] += apart
                        finest[b] = min(finest[b], apart)
        # Where all arms tie, any scale will do.
        widest = widest if widest > 0.0 else 1.0
        self.scale = max(lead / self.n_rows, 1e-3 * widest)
        for j in range(len(self.stiffness)):
            budget, size = constraints.source[j], 0.0
            for cell in range(self.n_cells):
                size += abs(self.cell_weights[cell, j]) * sizes[cell, budget]
            self.stiffness[j] = (size / choices) ** 2 / self.scale
            # Caps that cannot be met would drive a price up without end.
            self.ceilings[j] = self.headroom * widest / finest[budget]
