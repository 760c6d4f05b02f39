"""A small world whose truth is known: only the needy gain from help, and the south is needier."""

import numpy as np
import polars as pl
import pytest

ARMS = np.array(["nothing", "call", "visit"])


class World:
    @staticmethod
    def campaign(**changes):
        return {
            "horizon": 2000,
            "reward": {"field": "came", "kind": "binary"},
            "features": {"need": {"range": [0, 1]}, "area": {"levels": ["north", "south"]}},
            "budgets": {"cash": 800},
            "arms": {"nothing": {}, "call": {"cost": {"cash": 1}}, "visit": {"cost": {"cash": 2}}},
            "fairness": [
                {
                    "budget": "cash",
                    "by": "area",
                    "shares": {"north": 0.5, "south": 0.5},
                    "tolerance": 0.02,
                }
            ],
            "log": {"arm": "given", "probability": "chance"},
        } | changes

    @staticmethod
    def means(need, effect=1.0):
        return 0.2 + 0.1 * need[:, None] + effect * np.outer(need**2, [0.0, 0.5, 0.6])

    @classmethod
    def log(cls, rows=20_000, seed=0, effect=1.0, unequal=False):
        """With `unequal`, the needy were helped more often, which flatters help."""
        random = np.random.default_rng(seed)
        south = random.random(rows) < 0.5
        need = random.random(rows) ** np.where(south, 0.5, 2.0)
        helped = 0.4 + 0.4 * need if unequal else np.full(rows, 2 / 3)
        arms = (random.random(rows) < helped) * random.integers(1, 3, rows)
        return pl.DataFrame(
            {
                "need": need,
                "area": np.where(south, "south", "north"),
                "given": ARMS[arms],
                "chance": np.where(arms, helped / 2, 1 - helped),
                "came": (random.random(rows) < cls.means(need, effect)[range(rows), arms]) * 1,
            }
        )

    @staticmethod
    def classrooms(seed, rooms=60, size=40):
        """Each room drew one arm, which does nothing. Its `need` gives the room away."""
        random, room = np.random.default_rng(seed), np.repeat(np.arange(rooms), size)
        return pl.DataFrame(
            {
                "room": room,
                "need": random.random(rooms)[room],
                "area": random.choice(["north", "south"], len(room)),
                "given": random.choice(ARMS, rooms)[room],
                "chance": 1 / 3,
                "came": (random.random(len(room)) < random.beta(1, 1, rooms)[room]) * 1,
            }
        ).sample(fraction=1, shuffle=True, seed=seed)


@pytest.fixture(scope="session")
def world():
    return World
