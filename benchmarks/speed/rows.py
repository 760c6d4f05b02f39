"""The rows of the table in docs/speed.md, and the page itself."""

import contextlib
import io

from benchmarks import ROOT
from benchmarks.tables import duration, print_table

PAGE = ROOT / "docs" / "speed.md"
START, END = "<!-- make bench: start -->\n", "<!-- make bench: end -->\n"
COLUMNS = (
    "Work",
    "almoner",
    "Against",
    "Theirs",
    "Result",
    "Target",
    "Met",
    "Regret: ours, theirs",
)


def row(work, ours, against="", theirs="", result="", target="", met=None, regrets=""):
    verdict = "" if met is None else "yes" if met else "**no**"
    cells = work, ours, against, theirs, result, target, verdict, regrets
    return dict(zip(COLUMNS, cells, strict=True))


def speed_row(work, results, ours, rivals, target, key="seconds"):
    """Our time against that of the fastest among `rivals`. With one missing, no verdict."""
    mine, present = results[ours], [name for name in rivals if results[name]]
    absent = "; ".join(f"{name} is **missing**" for name in rivals if name not in present)
    if not present:
        return row(work, duration(mine[key]), absent, target=f"≥ {target}×")
    fastest = min(present, key=lambda name: results[name][key])
    theirs = results[fastest]
    against = fastest + (f", fastest of {len(present)}" if len(rivals) > 1 else "")
    ratio, regrets = theirs[key] / mine[key], [side.get("regret") for side in (mine, theirs)]
    return row(
        work,
        duration(mine[key]),
        f"{against}; {absent}" if absent else against,
        duration(theirs[key]),
        f"{ratio:.2f}×" if ratio < 10 else f"{ratio:.1f}×",
        f"≥ {target}×",
        None if absent else ratio >= target,
        ", ".join(f"{r:.0f}" if r else "not run" for r in regrets) if any(regrets) else "",
    )


def rewrite_page(rows):
    """Rows of work that was not measured this time stay as they are."""
    before, _, rest = PAGE.read_text().partition(START)
    table, _, after = rest.partition(END)
    by_work = {}
    for line in table.strip().splitlines()[2:]:
        cells = [cell.strip() for cell in line[1:-1].split("|")]
        by_work.setdefault(cells[0], []).append(dict(zip(COLUMNS, cells, strict=True)))
    for work in dict.fromkeys(new["Work"] for new in rows):
        by_work[work] = [new for new in rows if new["Work"] == work]
    with contextlib.redirect_stdout(io.StringIO()) as text:
        print_table([entry for entries in by_work.values() for entry in entries])
    PAGE.write_text(f"{before}{START}\n{text.getvalue()}{END}{after}")
