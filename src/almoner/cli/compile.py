"""almoner compile"""

import io
import logging
import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from almoner.errors import InputError

Steps = dict[str, Callable[[], None]]


def compile_ahead(*what: str) -> None:
    """Compile ahead of time, as for a container image, so that no later call waits.

    Set NUMBA_CACHE_DIR to choose the folder. It must be writable when it is read, too.

    Parameters
    ----------
    what
        Campaign files, policies such as LinUCB, problems such as court, or the word campaigns.
        By default, every policy and problem, and campaigns of each kind.
    """
    steps = _steps(what)
    _check_folder()
    logging.getLogger("almoner").setLevel(logging.ERROR)  # Its notices would be about made-up data.
    for number, (name, step) in enumerate(steps.items(), 1):
        print(f"[{number}/{len(steps)}] {name}", end="", file=sys.stderr, flush=True)
        start = time.perf_counter()
        with redirect_stdout(io.StringIO()):
            step()
        print(f": {time.perf_counter() - start:.1f} s", file=sys.stderr)


def _steps(names: tuple[str, ...]) -> Steps:
    from almoner import precompile
    from almoner.campaign.file import read_spec
    from almoner.campaign.file.node import suggest
    from almoner.cli.output import printable
    from almoner.cli.simulate import simulate

    known: dict[str, Steps] = {
        name: {name: partial(precompile.precompile_policy, name)} for name in precompile.POLICIES
    }
    known["campaigns"] = {
        f"campaigns with {kind}": partial(precompile.precompile_campaign, spec)
        for kind, spec in precompile.example_campaigns().items()
    }
    for name in "court", "bernoulli", "gaussian", "bounded", "heavy_tailed", "linear", "logistic":
        known[name] = {f"simulate {name}": partial(simulate, name, runs=2)}
    steps: Steps = {}
    for name in names or known:
        if name in known:
            steps |= known[name]
        elif Path(name).suffix or Path(name).exists():
            steps[printable(name)] = partial(precompile.precompile_campaign, read_spec(name))
        else:
            raise InputError(f"{name!r} is no policy, problem or file; {suggest(name, known)}")
    return steps


def _check_folder() -> None:
    """Numba passes over a folder that it cannot write to, and the image would hold nothing."""
    if folder := os.environ.get("NUMBA_CACHE_DIR"):
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"NUMBA_CACHE_DIR must be a writable folder: {error}") from None
