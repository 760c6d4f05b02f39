"""Eight processes race for a budget, and one is killed 200 times."""

import json
import subprocess
import sys

from benchmarks import ROOT
from benchmarks.live.stores import Postgres, SQLite, on_each_database
from benchmarks.tables import from_columns, print_table


def stress(store, folder, check, size):
    command = [sys.executable, ROOT / "tests" / "stress.py", check, store, str(size)]
    return json.loads(subprocess.check_output(command))


def main(*, processes: int = 8, kills: int = 200, sqlite: SQLite = True, postgres: Postgres = None):
    for title, *check in (f"{processes} processes", "race", processes), ("Kills", "kill", kills):
        print_table(from_columns(title, on_each_database(stress, sqlite, postgres, *check)))
