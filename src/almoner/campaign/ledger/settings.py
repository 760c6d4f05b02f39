"""The versions of a campaign's settings, as the ledger keeps them."""

import secrets
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from almoner.campaign.file import changes
from almoner.campaign.file.spec import Spec
from almoner.campaign.ledger.events import SETTINGS, Note
from almoner.campaign.ledger.ids import SETTINGS_ID
from almoner.errors import InputError


class _Payload(Struct):
    campaign: dict[str, Any]
    spare_seed: int
    changed: list[str]
    relearn: bool = True


class Settings(Struct, frozen=True):
    """One version. It holds from `round` on, and `changed` says how it differs from the last."""

    declared: Spec
    spare_seed: int = 0  # Stands in if the campaign has no seed, so that all processes agree.
    version: int = 1
    changed: list[str] = []
    relearn: bool = True  # Whether the model starts again from the ledger's outcomes.
    first: bool = True  # Whether nothing but settings came before.
    at: float = 0.0
    round: int = 0

    @classmethod
    def initial(cls, spec: Spec) -> "Settings":
        return cls(spec, secrets.randbits(63))

    @classmethod
    def from_note(cls, note: Note) -> "Settings":
        stored = msgspec.json.decode(note.payload, type=_Payload)
        return cls(
            msgspec.convert(stored.campaign, Spec),
            stored.spare_seed,
            note.version,
            stored.changed,
            stored.relearn,
            note.seq == note.version,
            note.at,
            note.round,
        )

    def to_note(self) -> Note:
        campaign = msgspec.to_builtins(self.declared)
        payload = _Payload(campaign, self.spare_seed, self.changed, self.relearn)
        return Note(
            SETTINGS_ID, SETTINGS, self.at, self.round, self.version, msgspec.json.encode(payload)
        )

    @property
    def spec(self) -> Spec:
        return self._seeded(self.declared)

    def compare(self, given: Spec) -> list[str]:
        """How a campaign differs from these settings. Refuses what is plainly another."""
        if signs := changes.unrelated(self.declared, given):
            raise InputError(
                f"this is another campaign than the stored one, with other {' and '.join(signs)}; "
                "check the file's name, or apply it to a store of its own"
            )
        return changes.differences(self.spec, self._seeded(changes.aligned(self.declared, given)))

    def followed_by(self, given: Spec, unused: bool) -> "Settings":
        """The next version. While a campaign is `unused`, there is nothing to misread."""
        changed, spec = self.compare(given), given
        if not unused:
            spec = changes.aligned(self.declared, given)
            for obstacle in changes.obstacles(self.declared, spec):
                raise InputError(f"{obstacle}, or apply the file to a store of its own")
        relearn = unused or changes.alters_model(self.declared, spec)
        relearn = relearn or changes.alters_periods(self.declared, spec)
        return Settings(spec, self.spare_seed, self.version + 1, changed, relearn, unused)

    def _seeded(self, spec: Spec) -> Spec:
        return replace(spec, seed=self.spare_seed) if spec.seed is None else spec


def since_first_use(versions: Sequence[Settings]) -> Sequence[Settings]:
    """The versions under which anything can have been stored."""
    return versions[max(settings.version for settings in versions if settings.first) - 1 :]


def last_relearning(versions: Sequence[Settings]) -> int:
    """The version under which today's model began."""
    return max(settings.version for settings in versions if settings.relearn)
