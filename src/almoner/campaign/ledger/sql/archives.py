"""Arrays and settings as bytes. Nothing is pickled."""

import io
import zipfile
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from almoner.campaign.file import read_spec
from almoner.campaign.file.spec import Spec

SNAPSHOT_FORMAT = 1


class Settings(msgspec.Struct, frozen=True):
    """A campaign, the seed that stands in if it has none, and what changed from the one before."""

    campaign: dict[str, Any]
    spare_seed: int
    changed: list[str]

    def spec(self) -> Spec:
        return self.seeded(read_spec(self.campaign))

    def seeded(self, spec: Spec) -> Spec:
        return msgspec.structs.replace(spec, seed=self.spare_seed) if spec.seed is None else spec


def pack(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, **arrays)
    return archive.getvalue()


def unpack(archive: bytes) -> dict[str, NDArray[Any]]:
    """Raises ValueError if the archive is damaged, which its checksums show."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(archive)) as arrays:
            return dict(arrays)
    except (zipfile.BadZipFile, EOFError, OSError, NotImplementedError) as error:
        raise ValueError(f"damaged arrays: {error}") from None
