"""A file, a pipe or a compressed file, as plain bytes that can be read more than once."""

import atexit
import bz2
import gzip
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import IO, Any

from almoner.errors import InputError

STANDARD_INPUT = ("-", "/dev/stdin")
# A compressed file may unpack to this many bytes, or to this many times its size.
MOST_UNPACKED, MOST_RATIO = 250_000_000, 100
DAMAGED = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)

_PACKED: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_PACKED_SUFFIX = r"(?i)\.(gz|bz2|xz)$"
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


@contextmanager
def open_plain(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    """The bytes, and the suffix of the name under which they were packed."""
    with ExitStack() as stack:
        if str(path) in STANDARD_INPUT:
            file = _standard_input(sys.stdin)
        elif path.parent == Path("/dev/fd") and path.is_fifo():
            file = _shell_pipe(path, path.stat().st_ino)
        else:
            file = stack.enter_context(path.open("rb"))
        if not file.seekable():
            file = stack.enter_context(_spooled(file))
        size, start = file.seek(0, os.SEEK_END), head(file)
        name = re.sub(_PACKED_SUFFIX, "", path.name)
        unpack = next((way for sign, way in _PACKED.items() if re.match(sign, start)), None)
        try:
            if unpack:
                file = stack.enter_context(_unpacked(path.name, unpack(file), size))
            elif start.startswith(b"PK\x03\x04"):
                archive = zipfile.ZipFile(file)
                if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                    name = _only_member(path.name, archive)
                    file = stack.enter_context(_unpacked(path.name, archive.open(name), size))
        except DAMAGED:
            raise InputError(
                f"{path.name}: cannot be unpacked, as it is cut short, damaged or locked; "
                "fetch it again, or unpack it first"
            ) from None
        file.seek(0)
        yield file, Path(name).suffix.lower()


def head(file: IO[bytes], size: int = 4096) -> bytes:
    """The first bytes. The file is left at its start."""
    file.seek(0)
    start = file.read(size)
    file.seek(0)
    return start


def check_unpacked(name: str, unpacked: int, packed: int) -> None:
    if unpacked > max(MOST_UNPACKED, MOST_RATIO * packed):
        raise InputError(
            f"{name}: unpacks to over {MOST_UNPACKED // 10**6} MB and over {MOST_RATIO} times "
            "its size; if that is right, give it as a plain CSV file"
        )


@cache
def _standard_input(stream: Any) -> IO[bytes]:
    """Kept, since one command may read its table twice."""
    if stream is None or stream.isatty():
        raise InputError("nothing is piped to standard input; pipe a table in, or give its path")
    return _kept(stream.buffer)


@lru_cache(maxsize=1)
def _shell_pipe(path: Path, inode: int) -> IO[bytes]:
    """Likewise for <(command). Its path may be used again, but not its inode."""
    with path.open("rb") as pipe:
        return _kept(pipe)


def _kept(pipe: IO[bytes]) -> IO[bytes]:
    copy = _spooled(pipe)
    atexit.register(copy.close)
    return copy


def _spooled(pipe: IO[bytes]) -> IO[bytes]:
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    shutil.copyfileobj(pipe, copy)
    return copy


@contextmanager
def _unpacked(name: str, stream: IO[bytes], packed: int) -> Iterator[IO[bytes]]:
    with stream, tempfile.TemporaryFile() as copy:
        while chunk := stream.read(2**22):
            copy.write(chunk)
            check_unpacked(name, copy.tell(), packed)
        yield copy


def _only_member(name: str, archive: zipfile.ZipFile) -> str:
    # macOS adds a hidden companion to each file.
    members = [member for member in archive.namelist() if re.search(r"(^|/)[^./][^/]*$", member)]
    if len(members) != 1:
        raise InputError(f"{name}: holds {len(members)} files; unpack it, and give one table")
    return members[0]
