"""Who gets what: the rules of a log's best policy, or of a live campaign."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from almoner import checks
from almoner.campaign.file import read_spec
from almoner.campaign.file.spec import Spec
from almoner.campaign.ledger.events import Note
from almoner.campaign.ledger.replay import replay
from almoner.campaign.state import State
from almoner.errors import InputError
from almoner.offline.logs.reader import read_log
from almoner.offline.pooled import Pooled
from almoner.offline.segments.account import Account
from almoner.offline.segments.judge import Judge
from almoner.offline.segments.result import Segments
from almoner.offline.segments.terms import Allowance
from almoner.tables.read import read_table

MOST_RULES = 8
_FEWEST_DECISIONS = 100
_NEEDED_ROLES = ("cost", "value", "unit", "rule")


def segments(
    campaign: Any, log: Any, *, rules: int = MOST_RULES, seed: int | None = None
) -> Segments:
    """The best policy that a log can teach, as a few rules that keep the campaign's budgets.

    `campaign` is a campaign file or a dict, and `log` a file or frame of past decisions, or a list
    of them. There are at most `rules` rules, from 1 to 8. Two thirds of the log's units choose
    them, through the default model, and the rest measure their lifts. `seed`, by default the
    campaign's, draws those.
    """
    spec = replace(read_spec(getattr(campaign, "spec", campaign)), policy=None)
    most, seed = _options(spec, rules, seed)
    pooled = Pooled(spec, log)
    state, read = pooled.state, pooled.log
    _check_size(state, len(read))
    read.check_every_arm(spec)
    allowance = Allowance(state.spec.horizon or len(read), state.spec.totals, pooled)
    judge = Judge(state, read, np.arange(len(read)), seed)
    warnings = read.reading.warnings + pooled.warnings
    return Account(read.rows, allowance, state, state, judge).run(most, seed, warnings)


def live_segments(
    now: State, past: Sequence[Note], export: pl.DataFrame, rules: int, seed: int | None
) -> Segments:
    """The campaign's model has seen every outcome, so the rules come from a twin that has not.

    The twin learns the same warm starts, the `past`, and two thirds of the export. Where the
    export can measure nothing, there is nothing to keep from the model, and the rules are its own.
    """
    most, seed = _options(now.spec, rules, seed)
    # Decisions from before a cost, a value, a unit or a group was declared cannot be read.
    needed = {field for role, field in now.records.columns if role.startswith(_NEEDED_ROLES)}
    table = read_table(export.drop_nulls(list(needed)) if needed else export)
    table.name = "the campaign's export"
    if len(table) < _FEWEST_DECISIONS:
        raise InputError(
            f"rules need {_FEWEST_DECISIONS} decisions to describe, and the campaign has "
            f"{len(table)}; until then, give `segments` the campaign file and a log"
        )
    _check_size(now, len(table))
    people, allowance = now.records.read_table(table).values, Allowance.live(now.spec, export)
    try:
        log = read_log(now, table)
        twin = replay(State(now.versions), [past])
        judge = Judge(twin, log, np.flatnonzero(log.kept), seed)
    except InputError as error:
        return Account(people, allowance, now, now, None).run(
            most, seed, [f"No lift is given: {error}."]
        )
    return Account(people, allowance, twin, now, judge).run(most, seed, log.reading.warnings)


def _options(spec: Spec, rules: int, seed: int | None) -> tuple[int, int]:
    seed = spec.seed if seed is None else checks.seed(seed)
    seed = int(np.random.default_rng().integers(2**32)) if seed is None else seed
    return checks.whole("rules", rules, 1, MOST_RULES), seed


def _check_size(state: State, rows: int) -> None:
    shape = state.shape
    checks.fits_in_memory("rows × arms × (budgets + 4)", rows, shape.n_arms, shape.n_budgets + 4)
