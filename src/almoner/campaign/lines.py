"""Events as the lines of numbers that `Steps` takes, and back."""

import math
import struct
from array import array
from collections.abc import Callable

import numpy as np

from almoner.campaign.ledger.events import Event, Ticket
from almoner.campaign.steps import HEAD, NEW, Steps

_NAN = math.nan
_head = struct.Struct(f"{HEAD}d").pack
_drawn = struct.Struct("4d").unpack_from


def padded(packed: bytes | None, count: int, blank: float, lists: int = 1) -> bytes:
    """Packed lists of amounts, each lengthened for the budgets or arms that were added since."""
    packed = packed or b""
    size = len(packed) // lists
    rest = array("d", [blank]).tobytes() * (count - size // 8)
    return b"".join(packed[i * size : (i + 1) * size] + rest for i in range(lists))


class Lines:
    def __init__(self, steps: Steps, version: int, row_of: Callable[[Ticket], bytes]) -> None:
        """`row_of` gives the row of a ticket of an earlier `version` in today's layout."""
        self._version, self._row_of = version, row_of
        self._count, self._n_arms = len(steps.freed), steps.request.n_arms
        self.size = 8 * (steps.arms + self._n_arms)  # In bytes.
        self._money = 8 * steps.money, 8 * (steps.money + 2 * self._count)
        self._arms = 8 * steps.arms
        self._no_bills = padded(None, self._count, _NAN)
        self._no_money, self._unpriced = bytes(16 * self._count), 2 * self._no_bills
        self._unmasked = bytes(8 * self._n_arms)

    def pack(self, event: Event) -> bytes:
        ticket, before, money = event.ticket, event.before, event.money
        row = ticket.row if ticket.version == self._version else self._row_of(ticket)
        if money is None:
            money = self._unpriced
        elif len(money) != len(self._no_money):
            money = padded(money, self._count, 0.0, 2)
        if before is None:
            horizon, mask = _NAN if ticket.horizon is None else ticket.horizon, ticket.allowed
            head = _head(
                ticket.round, ticket.arm, ticket.side, 0, ticket.version, event.kind, NEW, _NAN,
                _NAN, horizon, mask is not None, ticket.decided_at, event.at,
            )  # fmt: skip
            flags = self._unmasked if mask is None else self._flags(mask)
            return b"".join((head, row, self._unpriced, money, self._no_money, flags))
        reward, learned, was = event.counted, before.counted, before.money
        if was is None or len(was) != len(self._no_money):
            was = padded(was, self._count, 0.0, 2)
        head = _head(
            ticket.round, ticket.arm, ticket.side, 0, ticket.version, event.kind, before.kind,
            _NAN if reward is None else reward, _NAN if learned is None else learned, _NAN, False,
            ticket.decided_at, event.at,
        )  # fmt: skip
        bills = self._unpriced  # As many blanks as two lists of bills.
        if event.bills is not None:
            bills = self._bills(event.bills) + self._bills(before.bills)
        return b"".join((head, row, bills, money, was, self._unmasked))

    def unpack(self, event: Event, lines: bytes, start: int) -> None:
        """Give a new event its money and, if it is a decision, its draw."""
        event.money = lines[start + self._money[0] : start + self._money[1]]
        if event.before is None:
            ticket = event.ticket
            round, arm, side, ticket.probability = _drawn(lines, start)
            ticket.round, ticket.arm, ticket.side = int(round), int(arm), int(side)
            ticket.probabilities = lines[start + self._arms : start + self.size]

    def _bills(self, bills: bytes | None) -> bytes:
        if bills is None:
            return self._no_bills
        return bills if len(bills) == len(self._no_bills) else padded(bills, self._count, _NAN)

    def _flags(self, mask: bytes) -> bytes:
        flags = np.frombuffer(mask, np.uint8).astype(np.float64).tobytes()
        return flags.ljust(len(self._unmasked), b"\0")
