"""The commands on a million rows, each in a new process, start-up included."""

from benchmarks.live import aid
from benchmarks.live.stores import Postgres, SQLite, first_calls, on_each_database
from benchmarks.processes import in_new_process, measure
from benchmarks.tables import from_columns, print_table


def figures(*arguments):
    usage = measure(*arguments)
    return f"{usage.clock:.1f} s (CPU {usage.cpu:.1f} s), {usage.peak / 1e9:.2f} GB"


def commands(store, folder, rows):
    spec = aid.campaign_file(folder, aid.campaign(rows))
    in_new_process(aid.write_files, folder, rows, rows)
    aid.people(10).write_csv(folder / "few.csv")
    measure("apply", spec, "--store", folder / "compiled.db")
    measure("assign", spec, folder / "few.csv", "--store", folder / "compiled.db")
    measure("apply", *(live := (spec, "--store", store)))
    assigning = figures("assign", *live, folder / "people.csv", "--out", folder / "out.csv")
    opening = in_new_process(first_calls, store)[0]["open"]
    return {
        "`assign`": assigning,
        "Opening the store, imports aside": f"{opening:.2f} s",
        "`status`": figures("status", *live),
        "`observe`": figures("observe", *live, folder / "outcomes.csv"),
        "`export`": figures("export", *live, "--out", folder / "out.csv"),
    }


def main(*, rows: int = 1_000_000, sqlite: SQLite = True, postgres: Postgres = None):
    print_table(from_columns(f"{rows:,} rows", on_each_database(commands, sqlite, postgres, rows)))
