"""Copies of the state, which only save time: any that fails a check is passed over.

Most of a state is zeros, so each array is kept as a bit per entry and the entries that are not.
A snapshot is cut into pieces, each written on its own, and its contents go last. Every piece's
checksum also covers the entry that the snapshot follows, so it fits one place of one ledger.
"""

import io
import math
import secrets
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from almoner.campaign.ledger.sql.database import Database

FORMAT = 2
_PIECE = 2**22  # In bytes.
_CONTENTS = -1  # The number of the piece that lists the others.

Arrays = Mapping[str, NDArray[Any]]


class _Contents(Struct):
    version: int  # Of the settings.
    arrays: list[tuple[str, str, list[int]]]  # Path, type and shape.
    pieces: int


class Snapshots:
    def __init__(self, database: Database, turn: Callable[[], AbstractContextManager[Any]]) -> None:
        """`turn` lends the connection, which other threads may use between pieces."""
        self._database, self._turn = database, turn
        self._rejected: set[str] = set()

    def newest(self, last: int) -> int:
        """The entry that the newest snapshot follows, or 0."""
        return max((seq for seq, _ in self._listed(last)), default=0)

    def candidates(self, after: int, last: int) -> Iterator[tuple[int, int, Arrays]]:
        """The place, settings' version and arrays of each, newest first.

        To ask for another is to reject this one. The list is read anew each time, since others
        replace snapshots meanwhile.
        """
        while (listed := self._listed(last)) and listed[0][0] > after:
            seq, name = listed[0]
            try:
                loaded = self._load(seq, name)
            except ValueError:
                pass
            else:
                yield seq, *loaded
            self._rejected.add(name)

    def save(self, seq: int, version: int, arrays: Arrays) -> None:
        name = secrets.token_hex(8)
        whole = b"".join(part for array in arrays.values() for part in _sparse(array))
        pieces = math.ceil(len(whole) / _PIECE)
        listed = [(path, array.dtype.str, list(array.shape)) for path, array in arrays.items()]
        contents = msgspec.json.encode(_Contents(version, listed, pieces))
        with self._turn():
            seal = self._seal(seq, name)
        for piece in [*range(pieces), _CONTENTS]:
            data = contents if piece == _CONTENTS else whole[piece * _PIECE : (piece + 1) * _PIECE]
            row = name, piece, seq, _checksum(seal, piece, data), data
            with self._turn():
                self._database.run("INSERT INTO {snapshots} VALUES (?, ?, ?, ?, ?)", *row)
        self._prune()

    def _listed(self, last: int) -> list[tuple[int, str]]:
        rows = self._database.run("SELECT seq, name FROM {snapshots} WHERE piece = ?", _CONTENTS)
        usable = [(s, n) for s, n in rows if n not in self._rejected and 0 < s <= last]
        return sorted(usable, reverse=True)

    def _load(self, seq: int, name: str) -> tuple[int, Arrays]:
        seal = self._seal(seq, name)

        def read(piece: int) -> bytes:
            query = "SELECT checksum, data FROM {snapshots} WHERE piece = ? AND name = ?"
            for checksum, data in self._database.run(query, piece, name):
                if isinstance(data, bytes) and checksum == _checksum(seal, piece, data):
                    return data
            raise ValueError("a piece is missing or damaged")

        contents = msgspec.json.decode(read(_CONTENTS), type=_Contents)
        whole = io.BytesIO(b"".join(map(read, range(contents.pieces))))
        arrays = {
            path: _dense(whole, np.dtype(kind), shape) for path, kind, shape in contents.arrays
        }
        return contents.version, arrays

    def _seal(self, seq: int, name: str) -> int:
        entry = self._database.run("SELECT id, kind, at FROM {events} WHERE seq = ?", seq)
        return zlib.crc32(msgspec.json.encode([FORMAT, seq, name, entry]))

    def _prune(self) -> None:
        """Two are kept, so that one stands while the other is replaced or found damaged."""
        with self._turn():
            rows = self._database.run("SELECT piece, name, seq FROM {snapshots}")
            ((head,),) = self._database.run("SELECT max(seq) FROM {events}")
            oldest = min((seq for seq, _ in self._listed(head)[:2]), default=0)
        for piece, name, seq in sorted(rows):
            if name in self._rejected or not oldest <= seq <= head:
                with self._turn():
                    query = "DELETE FROM {snapshots} WHERE piece = ? AND name = ?"
                    self._database.run(query, piece, name)


def _sparse(array: NDArray[Any]) -> tuple[bytes, bytes]:
    entries = array.reshape(-1).view(f"u{array.itemsize}")
    filled = entries != 0
    return np.packbits(filled).tobytes(), entries[filled].tobytes()


def _dense(stream: io.BytesIO, kind: np.dtype[Any], shape: list[int]) -> NDArray[Any]:
    array = np.zeros(math.prod(shape), kind)
    bits = np.frombuffer(stream.read((array.size + 7) // 8), np.uint8)
    filled = np.unpackbits(bits, count=array.size).view(np.bool_)
    array[filled] = np.frombuffer(stream.read(kind.itemsize * int(np.count_nonzero(filled))), kind)
    return array.reshape(shape)


def _checksum(seal: int, piece: int, data: bytes) -> int:
    return zlib.crc32(data, (seal + piece) % 2**32)
