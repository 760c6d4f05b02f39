"""almoner serve"""

from functools import partial
from importlib.util import find_spec
from typing import Annotated

from cyclopts import Parameter

from almoner.cli import live
from almoner.errors import InputError


def serve(
    campaign: live.ComparedFile = None,
    /,
    *,
    store: live.Store,
    host: Annotated[str, Parameter(help="Beyond loopback, set ALMONER_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Parameter(help="The port to listen on.")] = 8000,
    workers: Annotated[
        int, Parameter(help="How many processes answer; one that dies is replaced.")
    ] = 1,
) -> None:
    """Decide, observe, correct, cancel and explain over HTTP, with the report page at the root."""
    from almoner.service.server import run

    for library in "prometheus_client", "starlette", "uvicorn":
        if find_spec(library) is None:
            raise InputError(f"serve needs {library}; install almoner with [service]")
    run(
        partial(live.open_stored, campaign, store), store, live.title(campaign), host, port, workers
    )
