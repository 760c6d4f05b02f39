"""What a campaign's events add up to, with no knowledge of ids or of where they are kept."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from almoner.campaign.accounts import Accounts
from almoner.campaign.assembly import assemble
from almoner.campaign.features.encoding import Encoder
from almoner.campaign.features.records import Labels, Records
from almoner.campaign.file.spec import Spec
from almoner.campaign.inputs import Inputs, PastRows
from almoner.campaign.ledger.events import UNDRAWN, Event, Ticket
from almoner.campaign.ledger.settings import Settings, last_relearning, since_first_use
from almoner.campaign.lines import Lines, damaged, padded
from almoner.campaign.lottery import Lottery
from almoner.campaign.steps import Steps
from almoner.campaign.tariffs import Tariffs
from almoner.compiled import Floats, Random, bind
from almoner.errors import BudgetExhausted
from almoner.models.request import Request, Requests


class State:
    """The models, prices and totals under one version of the settings. It trusts its callers."""

    def __init__(self, source: Spec | Sequence[Settings]) -> None:
        """`source` is a campaign that has not begun, or every version of its settings so far."""
        self.versions = (Settings.initial(source),) if isinstance(source, Spec) else tuple(source)
        self.version, spec = len(self.versions), self.versions[-1].spec
        self.spec, self.records = spec, Records(spec)
        self.arms, self.budgets = Labels(list(spec.arms)), list(spec.budgets)
        lived = self.versions[last_relearning(self.versions) - 1 :]
        self.encoder = Encoder([settings.declared for settings in lived], self.records)
        self.shape = self.encoder.shape
        self.policy = assemble(spec, self.shape)
        self.engine = Lottery(self.policy.engine, self.shape, spec.holdout, Random(spec.seed, 2))
        self.engine.allocator.prices.started = self.versions[-1].round
        self._books = self.engine.allocator.books
        used = since_first_use(self.versions)
        self.tariffs, self.accounts = Tariffs(used), Accounts(used, self.shape)
        self.inputs = Inputs(spec, self.arms, self.policy.engine.scorer, self.tariffs)
        width = len(self.records.columns)
        self._steps = Steps(self.engine, self.accounts, self.tariffs, self.encoder, width)
        self._lines = Lines(self._steps, self.version, self.row_of)
        self._records = {self.version: self.records}
        self.timed = spec.end is not None or spec.wait is not None
        self.learned = 0  # Rows of warm starts.
        self.started: float | None = None  # The time of the first decision.
        self.swept = 0  # No decision up to this place in the ledger still waits.
        self.next_due = -math.inf  # Nor was any later one that does made before this time.

    @property
    def rounds(self) -> int:
        return self._books.rounds

    def take(self, events: Sequence[Event]) -> None:
        """Take each event's step, in order. A new one gets its money, and a decision its arm.

        Raises BudgetExhausted, and takes none, if a decision finds no arm affordable.
        """
        refusable = events and events[0].ticket.arm == UNDRAWN and not self.spec.fallback.free
        before = self.snapshot() if refusable else None
        lines = self._lines
        for first in range(0, len(events), len(lines.starts)):
            chunk = events[first : first + len(lines.starts)]
            for event, start in zip(chunk, lines.starts, strict=False):
                lines.put(event, start)
            if (taken := self._take(len(chunk))) < len(chunk):
                if before is None:
                    raise damaged(chunk[taken])
                self.restore(before)
                raise BudgetExhausted(
                    f"every arm would pass a cap after {first + taken:,} of {len(events):,} new "
                    "decisions; raise the budget or tolerance, free what is held, or ask for fewer"
                )
            for event, start in zip(chunk, lines.starts, strict=False):
                if event.money is None:
                    lines.get(event, start)
        if self.started is None and events:
            self.started = events[0].ticket.decided_at

    def take_one(self, event: Event) -> None:
        """`take` for a new event, at the least cost. A decision may find no arm affordable."""
        self._lines.put(event, 0)
        if not self._take(1):
            if event.ticket.arm != UNDRAWN:
                raise damaged(event)
            raise BudgetExhausted("every allowed arm would pass a cap")
        self._lines.get(event, 0)
        if self.started is None:
            self.started = event.at

    def learn(self, past: PastRows, version: int) -> None:
        """Teach the models from rows that were read under that version."""
        bills = np.full((len(past.arms), self.shape.n_budgets), np.nan)
        bills[:, : past.costs.shape[1]] = past.costs
        rows = self.records.translate(past.rows, self.records_at(version))
        self._steps.learn_past(rows, past.arms, past.rewards, bills, bool(past.randomised))
        self.learned += len(rows)

    def take_over(self, old: "State") -> None:
        """Go on from the state under the last settings, with all that it learned and spent."""
        ours, theirs = self.engine.allocator, old.engine.allocator
        ours.scorer.inherit(theirs.scorer)
        ours.prices.start_from(theirs.prices)
        ours.books.rounds = theirs.books.rounds
        if self.spec.seed == old.spec.seed:
            self.engine.random.inherit(old.engine.random)
            ours.random.inherit(theirs.random)
        self.accounts.inherit(old.accounts)
        spent, held = self.accounts.counted_spent.values(), self.accounts.counted_held.values()
        slots = [self.accounts.slots(i, len(r.shares)) for i, r in enumerate(self.policy.parity)]
        rules = zip(self.policy.parity, slots, strict=True)
        ours.books.totals.restate(theirs.books.totals, [(r, spent[s], held[s]) for r, s in rules])
        self.learned, self.started, self.swept = old.learned, old.started, old.swept

    def begin(self, settings: Settings) -> None:
        """Note when these settings took effect, if that was not known as the state was made."""
        self.versions = (*self.versions[:-1], settings)
        self.engine.allocator.prices.started = settings.round

    def compile(self) -> None:
        """Have the step ready now, so that no caller waits for it later."""
        _ = self._take

    @contextmanager
    def paced(self, horizon: float | None) -> Iterator[None]:
        """For a while, the budget must last `horizon` rounds from the start."""
        books = self.engine.allocator.books
        planned = books.horizon
        books.horizon = planned if horizon is None else horizon
        try:
            yield
        finally:
            books.horizon = planned

    def snapshot(self) -> dict[str, NDArray[Any]]:
        started = math.nan if self.started is None else self.started
        accounts = {f"accounts.{path}": array for path, array in self.accounts.snapshot().items()}
        own = {"progress": np.array([self.learned, self.swept, started])}
        return self.engine.snapshot() | accounts | own

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        """Raises ValueError or KeyError, and leaves the state unusable, if it does not fit."""
        self.engine.restore(snapshot)
        self.accounts.restore({p.removeprefix("accounts."): a for p, a in snapshot.items()})
        learned, swept, started = snapshot["progress"].tolist()
        self.learned, self.swept = int(learned), int(swept)
        self.started = None if math.isnan(started) else started

    def size(self) -> int:
        """Of a snapshot, in bytes, or nearly."""
        return sum(getattr(getattr(p, name), "nbytes", 8) for _, p, name in self.engine.leaves())

    def copy(self) -> "State":
        twin = State(self.versions)
        twin.restore(self.snapshot())
        return twin

    def records_at(self, version: int) -> Records:
        if version not in self._records:
            self._records[version] = Records(self.versions[version - 1].declared)
        return self._records[version]

    def row_of(self, ticket: Ticket) -> bytes:
        """A decision's row, in today's layout."""
        then = self.records_at(ticket.version)
        if then.columns == self.records.columns:
            return ticket.row
        return self.records.translate(np.frombuffer(ticket.row)[None], then).tobytes()

    def money_of(self, events: Sequence[Event]) -> Floats:
        """For each event, what its decision has spent and what it holds, per budget."""
        count = self.shape.n_budgets
        packed = (e.money or b"" for e in events)
        whole = b"".join(m if len(m) == 16 * count else padded(m, count, 0.0, 2) for m in packed)
        return np.frombuffer(whole).reshape(len(events), 2, count)

    def encode(self, rows: Floats) -> Requests:
        """The features, known costs and groups of many rows."""
        table = Requests(self.shape, len(rows))
        self.encoder.encode_all(rows, Request(self.shape), table)
        return table

    @cached_property
    def _take(self) -> Callable[[int], int]:
        return bind(self._steps.take, 1)
