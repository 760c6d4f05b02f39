"""From a row of numbers to the request that a policy sees."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from almoner.budget.outlook import limit_terms
from almoner.campaign.features.records import Records
from almoner.campaign.features.vectors import sketch
from almoner.campaign.file.spec import VECTOR_COLUMNS, Spec
from almoner.compiled import Flags, Floats, Ints, Part, kernel
from almoner.models.request import Request, Requests, Shape

# A value counts as at most two spans beyond either end of its range.
_FARTHEST = 5.0
# An entry of a vector is only kept from overflowing the model's sums of squares.
_LARGEST_ENTRY = 1e6
# In place of a level. A vector's columns count down from _VECTOR.
_NUMBER, _VECTOR = -1, -2


class Encoder(Part):
    """The features are a constant 1, each number mapped from its range to [−1, 1], and a centred
    indicator per level. So units do not matter, and what is missing or unknown counts as average.
    A vector's entries, or their sketch, are not scaled.

    What later settings add goes last, and is 0 for every earlier row: a model's statistics stay
    true when it grows.
    """

    transient: ClassVar[bool] = True

    sources: Ints  # Per feature but the constant: where in a row its value is.
    levels: Ints  # The level that it indicates, or _NUMBER, or at most _VECTOR.
    middles: Floats
    half_spans: Floats
    targets: Ints  # Per entry of the vectors, which start a row: the feature that it adds to.
    signs: Floats
    group_columns: Ints
    fixed_costs: Floats
    cost_columns: Ints  # Per arm and budget: where in a row its cost is, or −1.
    valued: bool
    fixed_values: Floats
    value_columns: Ints  # Per arm: where in a row its value is, or −1.
    offered: Flags  # Per arm: whether it is not retired.
    flag_columns: Ints  # Per arm: where in a row its `only_if` is, or −1.
    restricts: bool
    size_columns: Ints  # Of the costs that are paid later and sized by the request.
    unit_column: int
    n_terms: int

    def __init__(self, specs: Sequence[Spec], records: Records) -> None:
        """`specs` are the settings that the model has lived under, ending with today's."""
        spec, scales = specs[-1], _scales(specs)
        self.columns: dict[str, list[int]] = {}  # Of each feature, among those that are encoded.
        for index, (name, _) in enumerate(scales, 1):
            self.columns.setdefault(name, []).append(index)
        columns = {column: index for index, column in enumerate(records.columns)}
        roles = [("number" if level == _NUMBER else "level", name) for name, level in scales]
        self.sources = np.array([columns.get(role, 0) for role in roles], np.int64)
        self.levels = np.array([level for _, level in scales], np.int64)
        self.middles, self.half_spans = np.array(list(scales.values())).reshape(-1, 2).T
        self.targets, self.signs = np.zeros(0, np.int64), np.zeros(0)
        for name, size in records.vectors.items():
            targets, signs = sketch(size, VECTOR_COLUMNS)
            first = 1 + list(scales).index((name, _VECTOR))
            self.targets = np.append(self.targets, first + targets)
            self.signs = np.append(self.signs, signs)
        self.group_columns = np.arange(len(columns))[records.group_columns]
        self.fixed_costs = np.zeros((len(spec.arms), len(spec.budgets)))
        self.cost_columns, sizes = np.full(self.fixed_costs.shape, -1), []
        for index, arm in enumerate(spec.arms.values()):
            for budget, name in enumerate(spec.budgets):
                if (cost := arm.cost.get(name)) is None or arm.retired:
                    continue
                if cost.source is not None and cost.later:
                    sizes.append(columns["cost", cost.source])
                elif cost.field is not None:
                    self.cost_columns[index, budget] = columns["cost", cost.field]
                elif cost.amount is not None and cost.paid is None:
                    self.fixed_costs[index, budget] = cost.amount
        values, self.valued = spec.values.values(), spec.valued
        self.fixed_values = np.array([0.0 if isinstance(v, str) else v for v in values])
        self.value_columns = np.array(
            [columns["value", v] if isinstance(v, str) else -1 for v in values], np.int64
        )
        self.offered = np.array([not arm.retired for arm in spec.arms.values()])
        flags = [columns.get(("flag", arm.only_if or ""), -1) for arm in spec.arms.values()]
        self.flag_columns, self.size_columns = np.array(flags), np.array(sizes, np.int64)
        self.restricts = bool(records.flags) or not self.offered.all()
        self.unit_column = columns.get(("unit", spec.unit or ""), -1)
        outlook = limit_terms(len(spec.budgets), len(spec.limits)).stop if spec.scheduled else 0
        self.n_terms = outlook + len(sizes)

    @property
    def shape(self) -> Shape:
        n_arms, n_budgets = self.fixed_costs.shape
        n_rules = len(self.group_columns)
        return Shape(n_arms, 1 + len(self.sources), False, n_budgets, n_rules, self.n_terms)

    def values(self, rows: Floats, arms: Ints) -> Floats:
        """What multiplies the outcome of each row's arm."""
        values, columns = self.fixed_values[arms], self.value_columns[arms]
        values[columns >= 0] = rows[columns >= 0, columns[columns >= 0]]
        return values

    @kernel
    def encode(self, row: Floats, request: Request) -> None:
        x, levels, middles = request.x[0], self.levels, self.middles
        x[0] = 1.0
        for i in range(len(levels)):
            value = row[self.sources[i]]
            if levels[i] == _NUMBER:
                value = (value - middles[i]) / self.half_spans[i]
                x[1 + i] = 0.0 if math.isnan(value) else min(max(value, -_FARTHEST), _FARTHEST)
            elif levels[i] >= 0 and value >= 0.0:
                x[1 + i] = (value == levels[i]) - middles[i]
            else:
                x[1 + i] = 0.0
        targets, signs = self.targets, self.signs
        for i in range(len(targets)):
            x[targets[i]] += signs[i] * min(max(row[i], -_LARGEST_ENTRY), _LARGEST_ENTRY)
        for rule in range(len(request.groups)):
            request.groups[rule] = int(row[self.group_columns[rule]])
        for i in range(self.fixed_costs.size):
            where = self.cost_columns.flat[i]
            request.costs.flat[i] = self.fixed_costs.flat[i] if where < 0 else row[where]
        request.valued = self.valued
        for arm in range(len(self.fixed_values) if self.valued else 0):
            where = self.value_columns[arm]
            request.values[arm] = self.fixed_values[arm] if where < 0 else row[where]
        request.restricted = self.restricts
        for arm in range(len(self.offered) if self.restricts else 0):
            where = self.flag_columns[arm]
            request.allowed[arm] = self.offered[arm] and (where < 0 or row[where] == 1.0)
        request.unit = 0.0 if self.unit_column < 0 else row[self.unit_column]
        for i in range(len(self.size_columns)):
            request.terms[self.n_terms - len(self.size_columns) + i] = row[self.size_columns[i]]

    @kernel(inline=True)
    def unit(self, row: Floats) -> float:
        """The hash of a row's unit, or NaN if it has none."""
        known = self.unit_column >= 0 and row[self.unit_column] > 0.0
        return float(row[self.unit_column]) if known else math.nan

    @kernel(inline=True)
    def narrow(self, request: Request, allowed: Floats) -> None:
        """Close the arms that a caller did not allow."""
        for arm in range(request.n_arms):
            request.allowed[arm] = allowed[arm] != 0.0 and request.allows(arm)
        request.restricted = True

    @kernel(long=True)
    def encode_all(self, rows: Floats, request: Request, table: Requests) -> None:
        for index in range(len(rows)):
            self.encode(rows[index], request)
            table.save(index, request)


def _scales(specs: Sequence[Spec]) -> dict[tuple[str, int], tuple[float, float]]:
    """By field and level, in order of first appearance: the middle, and half the span."""
    scales: dict[tuple[str, int], tuple[float, float]] = {}
    for spec in specs:
        for name, feature in spec.features.items():
            if feature.range:
                low, high = feature.range
                scales.setdefault((name, _NUMBER), ((low + high) / 2, (high - low) / 2))
        for name, feature in spec.features.items():
            if feature.levels:
                middle = 0.0 if (name, 0) in scales else 1 / len(feature.levels)
                for level in range(len(feature.levels)):
                    scales.setdefault((name, level), (middle, 1.0))
        for name, feature in spec.features.items():
            for column in range(feature.width if feature.size else 0):
                scales.setdefault((name, _VECTOR - column), (0.0, 1.0))
    return scales
