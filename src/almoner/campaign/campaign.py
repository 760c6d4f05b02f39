"""A campaign: named arms, records and money."""

import math
import os
import time
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

from msgspec.structs import replace
from numpy.typing import ArrayLike

from almoner.campaign import expiry, standings
from almoner.campaign.amend import amend
from almoner.campaign.answers import Decision, Receipt, Standing
from almoner.campaign.explain import ArmExplanation, explain
from almoner.campaign.features.records import Rows
from almoner.campaign.file import read_spec
from almoner.campaign.file.spec import Spec
from almoner.campaign.ledger.events import STANDINGS, Event, Ticket
from almoner.campaign.ledger.ids import AUTOMATIC, check_unreserved, id_key, read_id
from almoner.campaign.ledger.ledger import Ledger
from almoner.campaign.ledger.memory import MemoryLedger
from almoner.campaign.ledger.settings import Settings
from almoner.campaign.lottery import HELD_OUT
from almoner.campaign.state import State
from almoner.campaign.status import Status, read_status
from almoner.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from almoner.offline.segments.result import Segments

Source = str | os.PathLike[str] | Mapping[str, Any] | Spec
Store = str | os.PathLike[str]
Clock = Callable[[], float]

# The year 5138 in seconds, or 1973 in milliseconds.
_LATEST = 1e11


class Campaign:
    """Decides for records, learns from their outcomes, and keeps every cap.

    `spec` is the path of a campaign file, or a dict of the same shape. `store` is the path of an
    SQLite file or a postgresql:// address, made if need be unless `create` is off; without one the
    campaign lives in memory. A store whose settings differ from `spec` is refused: `open` takes
    the stored ones, and `apply` changes them. `clock` gives the time in seconds. Threads may share
    a campaign, and processes a store.
    """

    _ledger: Ledger

    def __init__(
        self,
        spec: Source,
        store: Store | None = None,
        *,
        create: bool = True,
        clock: Clock = time.time,
    ) -> None:
        given, self._clock = read_spec(spec), _checked(clock)
        first = [replace(Settings.initial(given), at=clock())]
        if store is None:
            self._ledger = MemoryLedger(State(first))
            return
        self._ledger = _open(store, clock, State(first) if create else None)
        try:
            if changed := self.differences(given):
                raise InputError(
                    f"the campaign differs from the stored one ({_brief(changed)}); use the "
                    "current file, or make this one current with `almoner apply` or "
                    "Campaign.open(store).apply(file)"
                )
        except BaseException:
            self.close()
            raise

    @classmethod
    def open(cls, store: Store, *, clock: Clock = time.time) -> Self:
        """The campaign in a store, with the settings that are stored there."""
        campaign = cls.__new__(cls)
        campaign._clock, campaign._ledger = _checked(clock), _open(store, clock, None)
        return campaign

    @property
    def state(self) -> State:
        with self._ledger.reading:
            return self._ledger.state

    @property
    def spec(self) -> Spec:
        """The settings in force."""
        return self.state.spec

    def apply(self, spec: Source, *, dry_run: bool = False) -> list[str]:
        """Change the settings from now on, for every process. Returns the differences.

        What was decided keeps its price, and what was learned is kept. `dry_run` changes nothing.
        """
        return amend(self._ledger, read_spec(spec), self._clock, dry_run)

    def differences(self, spec: Source) -> list[str]:
        """How a campaign file differs from the settings in force. Refuses another campaign's."""
        return self.state.versions[-1].compare(read_spec(spec))

    def decide(
        self,
        record: Mapping[str, Any],
        id: str | int | None = None,
        allowed: Iterable[str] | None = None,
    ) -> Decision:
        """Choose an arm for a record, and charge or hold its cost.

        Repeating an `id` returns the first answer, marked as repeated, and charges nothing. Raises
        `BudgetExhausted` if none of the `allowed` arms is affordable.
        """
        ledger = self._ledger
        with ledger.writing:
            state = ledger.state
            row = state.records.read(record)
            keys = state.records.read_keys(record) if state.records.key_fields else None
            flags = None if allowed is None else state.inputs.allowed(allowed)
            if id is None:
                id = key = ""
            else:
                check_unreserved(id := read_id(id))
                alike = ledger.find(key := id_key(id))
                if alike and (known := standings.recognise(state, id, row, keys, alike)):
                    return _decision(state, known.ticket, True, known.cancelled)
            now = self._clock()
            if state.spec.wait is not None:
                expiry.expire_some(ledger, now)
            ticket = Ticket(id, key, state.version, now, row, flags, keys=keys)
            ledger.take_one(event := Event(ticket, now))
            if not id:
                ticket.id = ticket.key = f"{AUTOMATIC}{ticket.round}"
            ledger.write(event)
        return _decision(state, ticket, False, False)

    def observe(
        self, id: str | int, reward: float | None = None, costs: Mapping[str, float] | None = None
    ) -> None:
        """Learn a decision's reward, its `costs` that have a `max`, or both, and settle its holds.

        They may come in either order. Repeating one is harmless, and a late one still counts.
        """
        self._report(id, reward, costs, False)

    def correct(
        self, id: str | int, reward: float | None = None, costs: Mapping[str, float] | None = None
    ) -> None:
        """Replace a decision's reward, any of its costs, or both. `history` keeps the old ones."""
        self._report(id, reward, costs, True)

    def cancel(self, id: str | int) -> None:
        """Free the money of a decision that was not carried out. Repeating this is harmless."""
        with self._ledger.writing:
            if event := standings.cancelled(self._find(id), self._clock()):
                self._ledger.record([event])

    def assign(self, people: object, *, dry_run: bool = False) -> "pl.DataFrame":
        """`decide` for every row of a file or frame: all of them, or none if one is refused.

        Returns the fields of each `Decision` in the rows' order, which has no effect on them.
        Assigning the same rows again charges nothing twice, and finishes a run that was cut short.
        `dry_run` stores nothing, and adds what each row would spend and hold.
        """
        from almoner.campaign.batches.assign import Assignment

        assignment = Assignment(self._ledger, people, self._clock)
        return assignment.try_out() if dry_run else assignment.store()

    def observe_many(self, outcomes: object, *, confirm: bool = False) -> Receipt:
        """`observe` for every row of a file or frame: all of them, or none if one is refused.

        A value far beyond its `max` or range is refused, unless you `confirm` it.
        """
        from almoner.campaign.batches.outcomes import report

        return report(self._ledger, outcomes, self._clock, False, confirm)

    def correct_many(self, outcomes: object, *, confirm: bool = False) -> Receipt:
        """As `observe_many`, but a row replaces what was reported before."""
        from almoner.campaign.batches.outcomes import report

        return report(self._ledger, outcomes, self._clock, True, confirm)

    def cancel_many(self, decisions: object) -> Receipt:
        """`cancel` for the id in every row of a file or frame, or for none if one is refused."""
        from almoner.campaign.batches.outcomes import cancel

        return cancel(self._ledger, decisions, self._clock)

    def learn(
        self,
        rows: Rows | ArrayLike,
        arms: ArrayLike,
        rewards: ArrayLike,
        costs: ArrayLike | None = None,
        *,
        randomised: bool = True,
    ) -> int:
        """Learn from past decisions, charging nothing and counting none of them.

        `rows` come from `state.records.read_table`, and `arms` are numbers. `costs` has a column
        per budget, with NaN where none was reported. Unless the arms were `randomised`, their
        effects are held lightly. Returns how many rows were learned: those seen before are not.
        """
        from almoner.campaign.ledger.past import teach

        state = self.state
        past = state.inputs.past_rows(state.records.check_rows(rows), arms, rewards, costs)
        return teach(self._ledger, past._replace(randomised=bool(randomised)), state, self._clock)

    def status(self) -> Status:
        """Where the campaign stands. Like `explain`, `history` and `export`, it changes nothing."""
        now = self._clock()
        with expiry.as_of(self._ledger, now) as present:
            return read_status(present.state, present.tallies, now)

    def explain(
        self, record: Mapping[str, Any], allowed: Iterable[str] | None = None
    ) -> dict[str, ArmExplanation]:
        """Per arm: expected reward and cost, price, probability and any mask."""
        now = self._clock()
        with expiry.as_of(self._ledger, now) as (state, _, _, tallies):
            row, flags = state.records.read(record), state.inputs.allowed(allowed)
            keys = state.records.read_keys(record)
            return explain(
                state, Ticket("", "", state.version, now, row, flags, keys=keys), tallies
            )

    def history(self, id: str | int) -> list[Standing]:
        """All that the ledger has recorded of one decision, oldest first."""
        with self._ledger.reading:
            state, events = self._ledger.state, self._ledger.history(self._find(id))
        return [_standing(state, event) for event in events]

    def export(self) -> "pl.DataFrame":
        """A row per decision, in order, with its record, outcome and money."""
        from almoner.campaign.batches.export import log

        with expiry.as_of(self._ledger, self._clock()) as present:
            pass
        return log(self._ledger, present)

    def segments(self, *, rules: int = 8, seed: int | None = None) -> "Segments":
        """Who gets what, as at most `rules` rules. `seed` draws the decisions that judge them."""
        from almoner.offline.segments.segments import live_segments

        with self._ledger.reading:
            state, past = self._ledger.state.copy(), self._ledger.past_notes()
        return live_segments(state, past, self.export(), rules, seed)

    @contextmanager
    def one_commit(self, ids: Iterable[str | int] = ()) -> Iterator[None]:
        """A block whose calls share one commit. Act on none of its decisions until it has ended.

        Naming the `ids` that the calls will use saves a query for each.
        """
        keys = []
        for id in ids:
            with suppress(InputError):  # The call that uses it will say what is wrong.
                keys.append(id_key(read_id(id)))
        with self._ledger.writing:
            self._ledger.expect(keys)
            yield

    def ping(self) -> None:
        """Raises `StoreError` if the store cannot be reached. Waits for no other work."""
        self._ledger.ping()

    def close(self) -> None:
        """Let go of the store's connection. Everything is already saved."""
        self._ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _find(self, id: object) -> Event:
        text = read_id(id)
        return standings.identify(text, self._ledger.find(id_key(text)) or ())

    def _report(self, id: object, reward: Any, costs: Any, correcting: bool) -> None:
        ledger = self._ledger
        with ledger.writing:
            state, last = ledger.state, ledger.at_hand(id) or self._find(id)
            bills = None if costs is None else state.inputs.bills(last.ticket, costs, correcting)
            if reward is not None:
                reward = state.inputs.reward(reward)
            elif bills is None:
                raise InputError("give a reward, costs or both")
            now = self._clock()
            if event := standings.reported(last, now, state.spec.wait, reward, bills, correcting):
                ledger.take_one(event)
                ledger.write(event)


def _open(store: Any, clock: Clock, first: State | None) -> Ledger:
    from almoner.campaign.ledger.sql.ledger import StoredLedger

    return StoredLedger(store, clock, first)


def _checked(clock: Any) -> Clock:
    now = clock() if callable(clock) else None
    if not (isinstance(now, Real) and abs(float(now)) < _LATEST):
        raise InputError(
            "clock must be a function that gives the seconds since 1970, such as "
            "lambda: moment.timestamp()"
        )
    return clock  # type: ignore[no-any-return]


def _brief(changed: list[str]) -> str:
    more = f"; and {len(changed) - 3} more" if len(changed) > 3 else ""
    return "; ".join(changed[:3]) + more


def _decision(state: State, ticket: Ticket, repeated: bool, cancelled: bool) -> Decision:
    arm, held_out = state.arms.names[ticket.arm], ticket.side == HELD_OUT
    return Decision(ticket.id, arm, ticket.probability, held_out, repeated, cancelled)


def _standing(state: State, event: Event) -> Standing:
    bills = zip(state.budgets, array("d", event.bills or b""), strict=False)
    money = state.money_of([event])[0].tolist()
    spent, held = (dict(zip(state.budgets, amounts, strict=True)) for amounts in money)
    costs = {name: bill for name, bill in bills if not math.isnan(bill)}
    at = datetime.fromtimestamp(event.at, UTC)
    return Standing(at, STANDINGS[event.kind], event.counted, costs, spent, held)
