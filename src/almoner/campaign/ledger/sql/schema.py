"""The tables of a store, and the statements run on them."""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    bindparam,
    func,
    select,
)

from almoner.campaign.ledger.events import DECIDED, Ticket

FORMAT = 1

# Kinds of event beyond those of tickets. Their content is in `payload`.
HISTORY, SETTINGS = 100, 101

metadata = MetaData()

formats = Table("almoner_format", metadata, Column("version", Integer, nullable=False))

# Rows are only ever added. One about a decision holds its whole ticket as it then stood.
events = Table(
    "almoner_events",
    metadata,
    Column(
        "seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False
    ),
    Column("at", Double, nullable=False),
    Column("id", Text().with_variant(Text(collation="C"), "postgresql"), nullable=False),
    Column("kind", SmallInteger, nullable=False),
    Column("round", BigInteger, nullable=False),
    Column("decided_at", Double),
    Column("row", LargeBinary),
    Column("arm", Integer),
    Column("probability", Double),
    Column("trial", SmallInteger),
    Column("allowed", LargeBinary),
    Column("horizon", Double),
    Column("reward", Double),
    Column("costs", LargeBinary),
    Column("assumed", Double),
    # For auditors: what the decision then stood at, as JSON lists with an amount per budget.
    Column("spent", Text),
    Column("held", Text),
    Column("payload", LargeBinary),
    Index("almoner_events_id", "id"),
)

# At most one row: the state after event `seq`. No decision up to event `swept` still waits.
snapshots = Table(
    "almoner_snapshots",
    metadata,
    Column("seq", BigInteger, nullable=False),
    Column("swept", BigInteger, nullable=False),
    Column("version", Integer, nullable=False),
    Column("arrays", LargeBinary, nullable=False),
)

PAGE = 10_000
# What an event about a decision fills, in the table's order.
TICKET_COLUMNS = ["seq", "at", *Ticket.__struct_fields__, "spent", "held"]

_seq, _ticket = events.c.seq, [events.c[name] for name in Ticket.__struct_fields__]
_after, _about_tickets = _seq > bindparam("after"), events.c.kind < HISTORY

INSERT = events.insert()
HEAD = select(func.max(_seq))
BETWEEN = select(_seq, *_ticket).where(_after, _seq <= bindparam("last")).order_by(_seq)
PAYLOAD = select(events.c.payload).where(_seq == bindparam("seq"))
TICKETS = select(_seq, *_ticket).where(_about_tickets)
VERSIONS = TICKETS.where(events.c.id == bindparam("id"))
DECISIONS_AFTER = (
    select(_seq, events.c.id, events.c.decided_at)
    .where(_after, events.c.kind == DECIDED)
    .order_by(_seq)
    .limit(bindparam("most"))
)
ANY_WITH_ID = select(_seq).where(events.c.id == bindparam("id")).limit(1)
NOTES = select(_seq, events.c.at, events.c.round, events.c.payload).where(
    events.c.id == bindparam("id")
)
