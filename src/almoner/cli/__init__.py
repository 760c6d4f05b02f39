"""The almoner command. Each subcommand is a module, which imports what it needs when it runs."""

import io
import os
import sys

from cyclopts import App, CycloptsError

from almoner.cli import (
    apply,
    assign,
    cancel,
    compile,
    correct,
    evaluate,
    explain,
    export,
    frontier,
    init,
    observe,
    replay,
    segments,
    serve,
    simulate,
    status,
    warm_start,
)
from almoner.cli.output import tell
from almoner.cli.terminal import interruptible, logging_as_text
from almoner.errors import BudgetExhausted, InputError, StoreError

app = App(
    name="almoner",
    help="Decide who gets what, learn as you go, never overspend, and spend fairly.",
    result_action="return_none",
    suppress_keyboard_interrupt=False,
)
app.command(simulate.simulate)
app.command(init.init)
app.command(replay.replay)
app.command(frontier.frontier)
app.command(evaluate.evaluate)
app.command(segments.segments)
app.command(apply.apply)
app.command(warm_start.warm_start)
app.command(assign.assign)
app.command(observe.observe)
app.command(correct.correct)
app.command(cancel.cancel)
app.command(explain.explain)
app.command(status.status)
app.command(export.export)
app.command(serve.serve)
app.command(compile.compile_ahead, name="compile")


def main(arguments: list[str] | None = None) -> None:
    """Bad input exits with 2 and one line on standard error; a failed store, 1; Ctrl-C, 130."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows would write a redirected file in a code page, which almoner refuses to read.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with logging_as_text(), interruptible():
            app(arguments, exit_on_error=False, print_error=False)
    except (InputError, BudgetExhausted, StoreError, CycloptsError) as error:
        tell(f"almoner: {' '.join(str(error).split())}")
        sys.exit(1 if isinstance(error, StoreError) else 2)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would flush again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
