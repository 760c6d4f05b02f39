"""Measure almoner beside its peers, and rewrite the table in docs/speed.md."""

import argparse
import sys
import tempfile
from pathlib import Path

from tables import print_table

from speed import races, regrets, rows, starts
from speed.environments import Bench

_USUAL = [
    *(races.arms, races.contexts, races.campaign, races.arrays, races.simulation, races.offline),
    *(races.court, regrets.regret, starts.starts, starts.first_use),
]
PARTS = {part.__name__: part for part in [*_USUAL, regrets.tune]}

parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
parser.add_argument("--peers", required=True, help="the folder of the peers' environments")
parser.add_argument("parts", nargs="*", help=f"among {', '.join(PARTS)}; by default all but tune")
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"no part is called {min(unknown)}; choose among {', '.join(PARTS)}")

bench = Bench(options.peers)
with tempfile.TemporaryDirectory() as folder:
    for part in [PARTS[name] for name in options.parts] or _USUAL:
        if found := list(part(bench, Path(folder))):
            print_table(found)
            rows.rewrite_page(found)
    bench.close()
if bench.missing:
    sys.exit("\n".join(f"{peer} is missing: {why}" for peer, why in bench.missing.items()))
