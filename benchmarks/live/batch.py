"""The commands on a million rows, each in a new process, start-up included.

python benchmarks/live_batch.py [postgresql://user@127.0.0.1/name]
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from live_support import campaign_file, people, print_table, stores

ROWS = 1_000_000
OPEN = """
import sys, time, almoner.campaign.campaign, almoner.campaign.ledger.sql.ledger
start = time.perf_counter()
almoner.Campaign(*sys.argv[1:])
print(time.perf_counter() - start)
"""


def measure(*arguments):
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "almoner", *arguments], stdout=subprocess.DEVNULL
    )
    _, code, usage = os.wait4(child.pid, 0)
    assert code == 0
    cpu = usage.ru_utime + usage.ru_stime
    return f"{time.perf_counter() - start:.1f} s (CPU {cpu:.1f} s), {usage.ru_maxrss / 1e6:.2f} GB"


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    spec, batch = campaign_file(folder, ROWS), people(ROWS)
    batch.write_csv("people.csv")
    batch.head(10).write_csv("few.csv")
    rewards = np.random.default_rng(1).integers(2, size=ROWS)
    batch.select("case", appeared=rewards).write_csv("outcomes.csv")
    measure("assign", spec, "few.csv", "--store", "compiled.db")
    columns = {}
    for database, store in stores():
        live = spec, "--store", store
        found = columns[database] = {"`assign`": measure("assign", *live, "people.csv")}
        opening = float(subprocess.check_output([sys.executable, "-c", OPEN, spec, store]))
        found["Opening the store, imports aside"] = f"{opening:.2f} s"
        found["`status`"] = measure("status", *live)
        found["`observe`"] = measure("observe", *live, "outcomes.csv")
        found["`export`"] = measure("export", *live)
    os.chdir("/")
print_table(f"{ROWS:,} rows", columns)
