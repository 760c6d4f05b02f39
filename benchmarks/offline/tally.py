"""Intervals beside the truth."""

from collections import defaultdict

import numpy as np


class Tally:
    def __init__(self):
        self.found = defaultdict(list)

    def add(self, name, estimate, truth):
        """An estimate that is None was not shown, and does not count."""
        if estimate is not None:
            self.found[name].append((estimate.value, *estimate.interval, truth))

    def count(self, name):
        return len(self.found.get(name, ()))

    def covered(self, name):
        _, low, high, truth = self._columns(name)
        return float(np.mean((low - 1e-9 <= truth) & (truth <= high + 1e-9)))

    def claimed(self, name):
        return float(np.mean(self._columns(name)[1] > 1e-9))

    def half_width(self, name):
        _, low, high, _ = self._columns(name)
        return float(np.median(high - low) / 2)

    def bias(self, name):
        value, _, _, truth = self._columns(name)
        return f"{(value - truth).mean():+.4f} ± {(value - truth).std() / len(value) ** 0.5:.4f}"

    def _columns(self, name):
        return np.transpose(self.found[name])
