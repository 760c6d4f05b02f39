"""What every command shares: the list of them, and standard output."""

import os
import re
import subprocess
import sys

import pytest

from almoner.campaign.file import read_spec
from almoner.cli import app, main

HEAVY = {"matplotlib", "numba", "numpy", "polars", "psycopg", "scipy", "starlette"}


def output(*arguments, **variables):
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, env=os.environ | variables).decode("utf-8")


def test_help_describes_every_command(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    main(["--help"])
    described = re.findall(r"^\W +([a-z-]+) +[A-Z].*\.", capsys.readouterr().out, re.MULTILINE)
    commands = {name for name in app if not name.startswith("-")}
    assert set(described) >= commands >= {"simulate", "warm-start", "compile", "apply", "explain"}


def test_help_loads_no_heavy_library():
    program = "import sys; from almoner.cli import main; main(['--help']); print(*sys.modules)"
    modules = set(output("-c", program).splitlines()[-1].split())
    assert "almoner.cli" in modules
    assert not HEAVY & modules


@pytest.mark.parametrize("encoding", ["cp1252", "ascii", "utf-16"])
def test_a_redirected_draft_is_utf8_whatever_the_code_page(tmp_path, encoding):
    towns = ["Orléans", "Łódź"]
    data, draft = tmp_path / "people.csv", tmp_path / "campaign.toml"
    rows = [f"{20 + row},{towns[row % 2]}" for row in range(60)]
    data.write_text("\n".join(["age,town", *rows]), encoding="utf-8")
    draft.write_text(output("-m", "almoner", "init", data, PYTHONIOENCODING=encoding), "utf-8")
    assert set(read_spec(draft).features["town"].levels) == set(towns)
