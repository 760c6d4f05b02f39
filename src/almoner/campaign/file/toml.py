"""A TOML file, read within limits of size."""

import os
import tomllib
from pathlib import Path

from almoner.campaign.file.node import Node

MAX_BYTES = 10_000_000


def load_toml(path: str | os.PathLike[str], kind: str = "campaign") -> Node:
    file = Node(None, os.fspath(path))
    try:
        with Path(path).open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        file.refuse(f"cannot be read ({error.strerror}); check the {kind} file's path")
    if len(data) > MAX_BYTES:
        file.refuse(f"over {MAX_BYTES:,} bytes; give the {kind} file here, not the data")
    try:
        return Node(tomllib.loads(data.decode("utf-8-sig")), file.source)
    except UnicodeDecodeError:
        file.refuse("not UTF-8 text; save it as UTF-8")
    except (ValueError, RecursionError) as error:
        file.refuse(f"not valid TOML; mend the syntax: {error}")
