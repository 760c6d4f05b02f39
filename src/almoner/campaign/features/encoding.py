"""From a row of numbers to the request that a policy sees."""

import math
from typing import ClassVar

import numpy as np

from almoner.campaign.file.spec import Spec
from almoner.compiled import Floats, Ints, Part, kernel
from almoner.compiled.arrays import fill
from almoner.models.request import Request, Requests, Shape

# A value counts as at most two spans beyond either end of its range.
_FARTHEST = 5.0


class Encoder(Part):
    """A row holds the numeric features, the per-request costs, the level codes and the groups.

    The features are a constant 1, each number mapped from its range to [−1, 1], and a centred
    indicator per level. So units do not matter, and what is missing or unknown counts as average.
    """

    transient: ClassVar[bool] = True

    middles: Floats
    half_spans: Floats
    n_cost_fields: int
    level_counts: Ints
    fixed_costs: Floats
    cost_columns: Ints  # Per arm and budget: where in a row its cost is, or −1.

    def __init__(self, spec: Spec, cost_fields: list[str]) -> None:
        ranges = np.array([f.range for f in spec.features.values() if f.range]).reshape(-1, 2)
        self.middles, self.half_spans = ranges.mean(axis=1), (ranges[:, 1] - ranges[:, 0]) / 2
        counts = [len(f.levels) for f in spec.features.values() if f.levels]
        self.n_cost_fields, self.level_counts = len(cost_fields), np.array(counts, np.int64)
        self.fixed_costs = np.zeros((len(spec.arms), len(spec.budgets)))
        self.cost_columns = np.full(self.fixed_costs.shape, -1)
        for index, arm in enumerate(spec.arms.values()):
            for budget, name in enumerate(spec.budgets):
                if (cost := arm.cost.get(name)) is None:
                    continue
                if cost.field is not None:
                    self.cost_columns[index, budget] = len(ranges) + cost_fields.index(cost.field)
                elif cost.amount is not None and cost.paid is None:
                    self.fixed_costs[index, budget] = cost.amount

    def shape(self, n_rules: int) -> Shape:
        n_arms, n_budgets = self.fixed_costs.shape
        n_features = 1 + len(self.middles) + int(self.level_counts.sum())
        return Shape(n_arms, n_features, False, n_budgets, n_rules)

    @kernel
    def encode(self, row: Floats, request: Request) -> None:
        x, middles, half_spans = request.x[0], self.middles, self.half_spans
        x[0] = 1.0
        for i in range(len(middles)):
            value = (row[i] - middles[i]) / half_spans[i]
            x[1 + i] = 0.0 if math.isnan(value) else min(max(value, -_FARTHEST), _FARTHEST)
        column, start = len(middles) + self.n_cost_fields, 1 + len(middles)
        for feature in range(len(self.level_counts)):
            count, level = self.level_counts[feature], int(row[column + feature])
            fill(x[start : start + count], -1.0 / count if level >= 0 else 0.0)
            if level >= 0:
                x[start + level] += 1.0
            start += count
        for rule in range(len(request.groups)):
            request.groups[rule] = int(row[column + len(self.level_counts) + rule])
        for i in range(self.fixed_costs.size):
            where = self.cost_columns.flat[i]
            request.costs.flat[i] = self.fixed_costs.flat[i] if where < 0 else row[where]

    @kernel(long=True)
    def encode_all(self, rows: Floats, request: Request, table: Requests) -> None:
        for index in range(len(rows)):
            self.encode(rows[index], request)
            table.save(index, request)
