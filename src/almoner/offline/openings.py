"""Which arms each person may be given, and what a policy comes to under that."""

from typing import TYPE_CHECKING

import numpy as np

from almoner.compiled import Flags, Floats

if TYPE_CHECKING:
    from almoner.campaign.state import State


def open_arms(state: "State", rows: Floats) -> Flags:
    """For each row and arm: whether it is not retired, and its `only_if` is met."""
    columns, open = state.encoder.flag_columns, np.tile(state.encoder.offered, (len(rows), 1))
    open[:, columns >= 0] &= rows[:, columns[columns >= 0]] == 1
    return open


def or_fallback(chances: Floats, open: Flags) -> Floats:
    """Whoever draws a closed arm gets the fallback."""
    given = chances * open
    given[:, 0] += (chances * ~open).sum(axis=1)
    return given
