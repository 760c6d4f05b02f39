"""A fair sample from a log that dropped some decisions more often than others."""

import numpy as np
from numpy.typing import NDArray

from almoner.errors import InputError
from almoner.tables.records import DROP_CHANCE
from almoner.tables.table import Table

# Fixed, so that every command reads the same rows, and unlike any that made the data.
_SEED = 0x70D209


def evenly_kept(table: Table) -> NDArray[np.bool_]:
    """Which rows to keep, so that every decision had the same chance of being among them.

    A row that was dropped with chance d stands for 1/(1 − d) decisions. Keeping it with chance
    (1 − max d)/(1 − d) is rejection sampling, and leaves a plain random sample by construction.
    Folding the weight into the probability would leave the requests, and every fit, unweighted.
    """
    if not table.has(DROP_CHANCE):
        return np.ones(len(table), np.bool_)
    dropped = np.nan_to_num(table.numbers(DROP_CHANCE))
    for index in np.flatnonzero((dropped < 0) | (dropped >= 1))[:1]:
        raise InputError(
            f"{table.where(index)}, {DROP_CHANCE}: {dropped[index]:g} is not the chance of "
            "dropping a row that was kept; give 0 or more, and below 1"
        )
    chances = (1 - dropped.max()) / (1 - dropped)
    return np.asarray(np.random.default_rng(_SEED).random(len(table)) < chances)
