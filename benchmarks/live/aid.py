"""What the benchmarks of live campaigns share."""

import sys
import tempfile
import uuid
from pathlib import Path

import numpy as np
import polars as pl
import sqlalchemy

CAMPAIGN = """
horizon = {horizon}
{id}
reward = {{ field = "appeared", kind = "binary" }}
budgets = {{ cash = {cash} }}

[features]
age = {{ range = [18, 80] }}
need = {{ range = [0, 1] }}
district = {{ levels = ["north", "south"] }}

[arms]
nothing = {{}}
voucher.cost.cash = 7.5
ride.cost.cash = {{ field = "fare" }}

[[fairness]]
budget = "cash"
by = "district"
shares = {{ north = 0.7, south = 0.3 }}
tolerance = 0.25
"""


def campaign_file(folder, horizon, ids=True):
    path = Path(folder) / "aid.toml"
    path.write_text(CAMPAIGN.format(horizon=horizon, cash=3 * horizon, id='id = "case"' * ids))
    return path


def people(count, seed=0):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "case": [f"case-{seed}-{index}" for index in range(count)],
            "age": random.integers(18, 81, count),
            "need": random.random(count).round(3),
            "district": np.where(random.random(count) < 0.7, "north", "south"),
            "fare": random.uniform(5, 30, count).round(2),
        }
    )


def stores():
    """A new store on SQLite and, if the command line gives an address, on PostgreSQL."""
    with tempfile.TemporaryDirectory() as folder:
        yield "SQLite", f"{folder}/campaign.db"
    for server in sys.argv[1:2]:
        schema = f"benchmark_{uuid.uuid4().hex}"
        address = sqlalchemy.make_url(server).set(drivername="postgresql+psycopg")
        with sqlalchemy.create_engine(address, isolation_level="AUTOCOMMIT").connect() as admin:
            admin.exec_driver_sql(f"CREATE SCHEMA {schema}")
            try:
                yield "PostgreSQL", f"{server}?options=-csearch_path%3D{schema}"
            finally:
                admin.exec_driver_sql(f"DROP SCHEMA {schema} CASCADE")


def print_table(title, columns):
    """`columns` maps each heading to its values by row."""
    print(f"| {title} | {' | '.join(columns)} |\n|{'---|' * (1 + len(columns))}")
    for row in next(iter(columns.values())):
        values = (column[row] for column in columns.values())
        cells = (value if isinstance(value, str) else f"{value:,}" for value in values)
        print(f"| {row} | {' | '.join(cells)} |")
    print(flush=True)
