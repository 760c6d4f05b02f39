"""init, replay and frontier on three public experiments.

FOLDER holds hillstrom.csv, thornton.csv and stroke_trial.csv. Pages are written to REPORTS, if it
is given. `--rows` takes a sample of each log.
"""

import tomllib
from pathlib import Path

import polars as pl

import almoner as al
from almoner.report.findings import with_interval
from benchmarks.tables import print_table


def hillstrom(raw):
    return raw, {"arm": "segment", "reward": "visit", "group": "zip_code"}


def thornton(raw):
    cash = pl.col("tinc")
    offer = pl.when(cash == 0).then(0).when(cash < 1).then(1).when(cash >= 1).then(2)
    log = raw.with_columns(offer=offer, far=pl.col("distvct") >= 2)
    return log, {"arm": "offer", "reward": "got", "group": "far", "features": ["age", "distvct"]}


def stroke_trial(raw):
    """Aspirin or not; the reward is being alive and independent at six months."""
    known = pl.col("OCCODE").is_between(1, 4)
    log = raw.with_columns(independent=pl.when(known).then(pl.col("OCCODE") >= 3))
    before = ["RDELAY", "RCONSC", "SEX", "AGE", "RSLEEP", "RATRIAL", "RVISINF", "RSBP", "STYPE"]
    return log, {"arm": "RXASP", "reward": "independent", "group": "SEX", "features": before}


def main(folder: Path, reports: Path | None = None, *, rows: int | None = None):
    table, headings = (
        [],
        ["Log", "Method", "Reward", "Lift over the fallback", "Lift over the lottery"],
    )
    for prepare in (hillstrom, thornton, stroke_trial):
        name = prepare.__name__
        log, roles = prepare(pl.read_csv(Path(folder, f"{name}.csv"), infer_schema_length=None))
        log = log.sample(min(rows, len(log)), seed=0) if rows else log
        campaign = tomllib.loads(al.draft(log, **roles, randomised=True))
        replayed, traced = al.replay(campaign, log), al.frontier(campaign, log)
        own = replayed.policies["campaign"]
        for method, reward, lift in [
            ("replay", own.estimate, replayed.lift),
            ("frontier", traced.campaign.reward, traced.campaign.lift),
        ]:
            figures = map(with_interval, (reward, lift["fallback"], lift["lottery"]))
            table.append(dict(zip(headings, [name, method, *figures], strict=True)))
        if reports:
            al.replay_page(replayed).save(Path(reports, f"{name}-replay.html"))
            al.frontier_page(traced).save(Path(reports, f"{name}-frontier.html"))
    print_table(table)
