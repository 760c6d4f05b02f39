"""Results go to standard output, as a table or as JSON; progress goes to standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from almoner.errors import InputError
from almoner.report.page import cell

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AsJson = Annotated[bool, Parameter(name="--json", negative=(), help="Print JSON, not a table.")]

# All that a terminal acts on, or that reorders a line, but for tabs and the ends of lines.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def print_json(result: Any) -> None:
    """Structs become objects, and a number that is not finite becomes null."""
    import msgspec

    print(json.dumps(json.loads(msgspec.json.encode(result, enc_hook=_plain)), indent=2))


def print_table(title: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """The first column is text and the rest are figures. No cell is read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    for index, column in enumerate(columns):
        table.add_column(Text(printable(column)), justify="right" if index else "left")
    for row in rows:
        table.add_row(*(Text(printable(cell(row.get(column)))) for column in columns))
    print(printable(title))
    # Wide enough that no figure is ever cut short.
    Console(width=10_000).print(table)


def print_lines(*lines: str) -> None:
    print(*map(printable, lines), sep="\n")


def tell(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def escaped(text: str) -> str:
    """A whole file for standard output, with control characters spelled as in TOML and JSON."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def printable(text: str) -> str:
    """Users' text without the control characters that a terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in text)


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields a function that advances a bar on standard error by one step."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(description, total=total)
        yield lambda: bar.advance(task)


def save_figure(figure: "Figure", path: Path) -> None:
    try:
        figure.savefig(path, dpi=130)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be written: {error}") from None


def _plain(value: Any) -> Any:
    return value.tolist()
