"""Prints each dependency that users may install, pinned to the lowest version that it declares."""

import re
import sys
import tomllib
from itertools import chain
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = [needs for name, needs in project["optional-dependencies"].items() if name != "dev"]
for requirement in chain(project["dependencies"], *extras):
    if not (bound := re.match(r"([^>]+)>=([\w.]+)", requirement)):
        sys.exit(f"pyproject.toml: give {requirement!r} a lower bound, as name>=version")
    print(*bound.groups(), sep="==")
