"""Tables about decisions that were made: outcomes, corrections and cancellations."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from almoner.budget.settlement import WHEN_BILLED
from almoner.campaign import expiry, standings
from almoner.campaign.answers import Receipt
from almoner.campaign.batches import sheets
from almoner.campaign.batches.slices import in_slices, shuffled
from almoner.campaign.ledger.events import LATE, WAITING, Event
from almoner.campaign.ledger.ids import id_key
from almoner.campaign.ledger.ledger import Ledger
from almoner.campaign.state import State
from almoner.checks import LARGEST_AMOUNT
from almoner.compiled import Flags, Floats, Ints
from almoner.errors import InputError
from almoner.tables.labels import label_key
from almoner.tables.read import read_table
from almoner.tables.table import Table

# Past these, a bill (in maxima) or a reward (in spans outside its range) is more likely a slip.
_FAR_BILL, _FAR_REWARD = 5, 10
_CONFIRM = "fix it, or confirm it with --confirm (confirm=True in Python)"
# So many successes and no failure are more likely a file of successes than luck.
_MANY = 20

# The next event for the decision in a row, given its last, the row's index and the time.
Rule = Callable[[Event, int, float], Event | None]


class _Columns:
    """The names under which a table tells of costs, and an export of how each decision stands."""

    def __init__(self, state: State, correcting: bool) -> None:
        spec, self.billed = state.spec, state.tariffs.bill_columns
        others = [sheets.id_column(spec), spec.reward.field, *state.records.fields]
        taken = set(map(label_key, [*others, *self.billed.values()]))
        # By budget: what was paid in place of a cost that has no max.
        self.paid = {
            budget: name
            for budget, name in enumerate(state.budgets)
            if correcting and label_key(name) not in taken
        }
        self.costs = list(dict.fromkeys([*self.billed.values(), *self.paid.values()]))
        logged = [spec.log.arm, spec.log.probability] if spec.log else []
        taken |= {label_key(name) for name in logged if isinstance(name, str)}
        self.status = sheets.unused(sheets.STATUS, taken)


def report(
    ledger: Ledger, source: object, clock: Callable[[], float], correcting: bool, confirm: bool
) -> Receipt:
    with ledger.reading:
        state, checked_at = ledger.state, ledger.head
    columns = _Columns(state, correcting)
    whole, table, rewards = _read(state, columns, source)
    latest = _find(ledger, state, table, checked_at)
    rewards[_assumed(state, table, columns.status, latest, rewards)] = np.nan
    bills = _read_bills(state, table, columns, latest)
    if not confirm:
        _check_plausible(state, table, columns, latest, rewards, bills)
    billed: Any = ~np.isnan(bills).all(axis=1)
    filled = np.flatnonzero(billed | ~np.isnan(rewards)).tolist()
    told = [None if reward != reward else reward for reward in rewards.tolist()]
    paid = [row if has else None for row, has in zip(sheets.pack(bills), billed, strict=True)]

    def rule(last: Event, index: int, now: float) -> Event | None:
        return standings.reported(last, now, state.spec.wait, told[index], paid[index], correcting)

    # Rows about one decision may add to one another, but not differ.
    firsts: dict[str, int] = {}
    for index in filled:
        if (first := firsts.setdefault(latest[index].ticket.id, index)) != index:
            joint = Event(latest[index].ticket, 0.0, reward=told[first], bills=paid[first])
            arguments = joint, 0.0, None, told[index], paid[index], False
            joint = sheets.blame(table, index, standings.reported, *arguments) or joint
            told[first], paid[first] = joint.reward, joint.bills
    new = _write(ledger, table, checked_at, clock, latest, list(firsts.values()), rule)
    if new:
        expiry.expire_all(ledger, clock())
        _remark_on_successes(ledger, table, rewards)
    late = sum(e.kind == LATE and e.before is not None and e.before.kind != LATE for e in new)
    rewarded = [event for event in new if event.reward is not None]
    due = ledger.state.tariffs.lookup(*_terms(rewarded))[0] == WHEN_BILLED
    lacking = np.isnan(sheets.unpack([event.bills for event in rewarded], due.shape[1], np.nan))
    unbilled = int((due & lacking).any(axis=1).sum())
    return Receipt(len(new), late, len(filled) - len(new), len(whole) - len(filled), unbilled)


def cancel(ledger: Ledger, source: object, clock: Callable[[], float]) -> Receipt:
    with ledger.reading:
        state, checked_at = ledger.state, ledger.head
    table = read_table(source, [sheets.id_column(state.spec)])
    latest = _find(ledger, state, table, checked_at)
    rows = list({event.ticket.id: index for index, event in enumerate(latest)}.values())

    def rule(last: Event, _: int, now: float) -> Event | None:
        return standings.cancelled(last, now)

    new = _write(ledger, table, checked_at, clock, latest, rows, rule)
    return Receipt(len(new), 0, len(table) - len(new), 0)


def _write(
    ledger: Ledger,
    table: Table,
    checked_at: int,
    clock: Callable[[], float],
    latest: list[Event],
    rows: list[int],
    rule: Rule,
) -> list[Event]:
    """Check every row, and only then write. Returns the events that were new."""
    now, written = clock(), list[Event]()
    planned = [(i, e) for i in rows if (e := sheets.blame(table, i, rule, latest[i], i, now))]

    def write(part: Sequence[tuple[int, Event]], raced: bool) -> None:
        events = [event for _, event in part]
        if raced:
            found = ledger.find_all([event.ticket.key for event in events], ledger.head)
            fresh = ((i, standings.identify(e.ticket.id, found[e.ticket.key])) for i, e in part)
            events = [e for i, last in fresh if (e := sheets.blame(table, i, rule, last, i, now))]
        ledger.record(events)
        written.extend(events)

    order = shuffled([event.ticket.id for _, event in planned], ledger.state.spec.seed)
    in_slices(ledger, checked_at, [planned[index] for index in order], write)
    return written


def _read(state: State, names: _Columns, source: object) -> tuple[Table, Table, Floats]:
    """The whole table, its rows that have anything to tell, and their rewards."""
    spec, field = state.spec, state.spec.reward.field
    whole = read_table(source, [sheets.id_column(spec), field, names.status, *names.costs])
    columns = [name for name in names.costs if whole.has(name)]
    if columns and not whole.has(field):
        sheets.warn(whole, f"there is no column {field!r}, so only costs are read")
        rewards = np.full(len(whole), np.nan)
    else:
        rewards = whole.numbers(field)
    for index in np.flatnonzero(state.inputs.refuses(rewards))[:1]:
        try:
            state.inputs.reward(rewards[index].item())
        except InputError as error:
            raise InputError(f"{whole.where(index)}, {field}: {error}") from None
    filled = ~np.isnan(rewards)
    for name in columns:
        filled |= whole.filled(name)
    return whole, whole.take(filled), rewards[filled]


def _find(ledger: Ledger, state: State, table: Table, last: int) -> list[Event]:
    ids = sheets.read_ids(table, sheets.id_column(state.spec))
    keys = list(map(id_key, ids))
    found = ledger.find_all(keys, last)
    return [
        sheets.blame(table, index, standings.identify, id, found.get(key, ()))
        for index, (id, key) in enumerate(zip(ids, keys, strict=True))
    ]


def _assumed(
    state: State, table: Table, status: str, latest: list[Event], rewards: Floats
) -> Flags:
    """The rows of an export that only show what an expired decision was taken to have earned."""
    wait = state.spec.wait
    if not table.has(status):
        return np.zeros(len(table), np.bool_)
    usual = None if wait is None else wait.reward
    assumed = [usual if event.assumed is None else event.assumed for event in latest]
    marked = table.codes(status, ["expired"]) == 0
    return marked & (rewards == np.array(assumed, np.float64))  # type: ignore[no-any-return]


def _read_bills(state: State, table: Table, columns: _Columns, latest: list[Event]) -> Floats:
    """A cost's own column is read in the rows billed on it, and a budget's in the others."""
    bills = np.full((len(table), len(state.budgets)), np.nan)
    versions, arms = _terms(latest)
    billed = state.tariffs.lookup(versions, arms)[0] == WHEN_BILLED
    places = [(b, name, billed[:, b] & (arms == arm)) for (arm, b), name in columns.billed.items()]
    places += [(budget, name, ~billed[:, budget]) for budget, name in columns.paid.items()]
    for budget, column, rows in places:
        if rows.any() and table.has(column):
            part = table.take(rows)
            bills[rows, budget] = amounts = part.numbers(column) + 0.0
            for index in np.flatnonzero((amounts < 0) | (amounts > LARGEST_AMOUNT))[:1]:
                raise InputError(
                    f"{part.where(index)}, {column}: {amounts[index]:g} is not a cost; give 0 or "
                    "more, or leave it blank until it is known"
                )
    return bills


def _check_plausible(
    state: State,
    table: Table,
    columns: _Columns,
    latest: list[Event],
    rewards: Floats,
    bills: Floats,
) -> None:
    """What is stored already has been confirmed, so a file can always be run again."""
    if (usual := state.spec.reward.range) is not None:
        reach = _FAR_REWARD * (usual[1] - usual[0])
        far = (rewards < usual[0] - reach) | (rewards > usual[1] + reach)
        for index in np.flatnonzero(far).tolist():
            if rewards[index] != latest[index].reward:
                raise InputError(
                    f"{table.where(index)}, {state.spec.reward.field}: {rewards[index]:g} is far "
                    f"outside the usual range of {usual[0]:g} to {usual[1]:g}; {_CONFIRM}"
                )
    due, maxima = state.tariffs.lookup(*_terms(latest))
    if state.tariffs.any_sized:
        maxima += sheets.unpack([state.tariffs.sizes(e.ticket) for e in latest], due.shape[1], 0.0)
    if columns.paid:  # A cost that came with the request has no amount of its own.
        maxima = np.where(maxima > 0, maxima, state.money_of(latest)[:, 0])
    for index, budget in np.argwhere(bills > _FAR_BILL * maxima):
        if bills[index, budget] not in np.frombuffer(latest[index].bills or b"")[budget:][:1]:
            if due[index, budget] == WHEN_BILLED:
                column, bound = columns.billed[latest[index].ticket.arm, budget], "max"
            else:
                column, bound = columns.paid[budget], "cost"
            raise InputError(
                f"{table.where(index)}, {column}: {bills[index, budget]:g} is far above the "
                f"{bound} of {maxima[index, budget]:g}; {_CONFIRM}"
            )


def _remark_on_successes(ledger: Ledger, table: Table, rewards: Floats) -> None:
    """With no waiting time, a failure that is never reported never counts."""
    with ledger.reading:
        spec, waiting = ledger.state.spec, int(ledger.state.accounts.standings[WAITING])
    told = rewards[~np.isnan(rewards)]
    only_successes = spec.reward.kind == "binary" and len(told) >= _MANY and told.all()
    if only_successes and waiting and spec.wait is None:
        sheets.warn(
            table,
            f"every reward is 1, and {waiting:,} decisions still wait. If failures are not "
            "reported, add [wait] to the campaign; until then they hold their money, and the "
            "mean reward leaves them out",
        )


def _terms(events: list[Event]) -> tuple[Ints, Ints]:
    versions = np.array([event.ticket.version for event in events], np.int64)
    return versions, np.array([event.ticket.arm for event in events], np.int64)
