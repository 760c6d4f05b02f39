"""Eight processes race for a budget, and one is killed 200 times.

python benchmarks/live_faults.py [postgresql://user@127.0.0.1/name]
"""

import json
import subprocess
import sys
from pathlib import Path

from live_support import print_table, stores

STRESS = Path(__file__).parent.parent / "tests" / "stress.py"

for title, check, size in [("8 processes", "race", 8), ("Kills", "kill", 200)]:
    columns = {}
    for database, store in stores():
        command = [sys.executable, STRESS, check, store, str(size)]
        columns[database] = json.loads(subprocess.check_output(command))
    print_table(title, columns)
