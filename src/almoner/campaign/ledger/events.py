"""A decision and how it stands. Every change to one is an event in the ledger."""

from msgspec import Struct

# These numbers are stored. LATE is an outcome, and WITHDRAWN a cancellation, after an expiry.
DECIDED, OBSERVED, CANCELLED, EXPIRED, LATE, WITHDRAWN = range(6)
STANDINGS = ("waiting", "observed", "cancelled", "expired", "late", "cancelled")

UNDRAWN = -1


class Ticket(Struct, gc=False):
    """`kind` is the last thing that happened to the decision."""

    id: str
    kind: int
    round: int  # Counts from 1.
    decided_at: float  # Seconds since 1970, UTC.
    row: bytes  # As `Records.read` packs it.
    arm: int
    probability: float
    trial: int
    allowed: bytes | None = None  # A flag per arm.
    horizon: float | None = None  # What it was paced by, if not the campaign's own horizon.
    reward: float | None = None
    costs: bytes | None = None  # Those reported, packed: one per budget.
    assumed: float | None = None  # The reward that it expired with.
