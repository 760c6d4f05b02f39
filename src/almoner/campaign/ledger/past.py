"""Teaching a campaign from decisions that were made elsewhere."""

import hashlib
import time
from collections.abc import Callable

from almoner.campaign.inputs import PastRows
from almoner.campaign.ledger.events import PAST_ROWS, Note
from almoner.campaign.ledger.ids import PAST_ROWS_ID
from almoner.campaign.ledger.ledger import Ledger
from almoner.campaign.ledger.replay import pack_past_rows

# Rows to a note. The notes that a ledger has show how far an earlier run got, so this is fixed.
_ROWS = 10_000


def teach(ledger: Ledger, past: PastRows, version: int, clock: Callable[[], float]) -> bool:
    """Returns whether any of the rows, read under that version, had not been learned before."""
    id = PAST_ROWS_ID + hashlib.sha256(b"".join(part.tobytes() for part in past)).hexdigest()
    taught = False
    while True:
        with ledger.writing:
            if (start := ledger.count_notes(id) * _ROWS) >= len(past.arms):
                return taught
            part, taught = PastRows._make(column[start : start + _ROWS] for column in past), True
            ledger.state.learn(part, version)
            payload = pack_past_rows(part)
            ledger.write_note(Note(id, PAST_ROWS, clock(), ledger.state.rounds, version, payload))
        time.sleep(ledger.gap)
