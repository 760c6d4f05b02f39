"""Which rows of a log had no part in choosing its rules."""

from typing import NamedTuple

import numpy as np

from almoner.compiled import Flags
from almoner.offline.logs.log import Log

_ONE_JUDGED_IN = 3


class Split(NamedTuple):
    """The `digest` of a log, and the `seed` that drew its judged units."""

    digest: int
    seed: int

    def judged(self, log: Log) -> Flags:
        """Of another log, every row."""
        if log.digest != self.digest:
            return np.ones(len(log), np.bool_)
        order = np.random.default_rng(self.seed).permutation(log.units.max() + 1)
        return np.asarray(order[log.units] % _ONE_JUDGED_IN == 0)
