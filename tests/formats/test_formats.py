"""What a released version stored must go on opening. The samples are never written again."""

import json
import shutil
from pathlib import Path

import pytest

import almoner as al
from almoner.campaign.ledger.sql import schema
from almoner.policies import storage

VERSIONS = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))
POLICIES = [path for version in VERSIONS for path in sorted(version.glob("*.npz"))]


def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def test_the_current_formats_have_samples():
    assert f"policy{storage.FORMAT}-store{schema.FORMAT}" in [folder.name for folder in VERSIONS]


@pytest.mark.parametrize("path", POLICIES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_saved_policy_opens_with_what_it_learned(path):
    policy = al.load(path)
    x = [1.0, 0.5] if policy.shape.n_features else None
    assert policy.estimate(x).mean == pytest.approx(expected(path.parent)["means"][path.stem])


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_store_opens_with_its_decisions_and_money(folder, tmp_path):
    stored = expected(folder)["store"]
    with al.Campaign(stored["campaign"], shutil.copy(folder / "store.db", tmp_path)) as campaign:
        cash = campaign.status().budgets["cash"]
        assert (cash.spent, cash.held) == (stored["spent"], stored["held"])
        assert campaign.export()["arm"].to_list() == stored["arms"]
