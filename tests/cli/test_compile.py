import os
import subprocess
import sys

import pytest

from almoner.cli import main

NOTICE = "is compiling"
USE = """
import almoner as al
policy = al.{}(n_arms=7)
policy.update(policy.choose(allowed=[1, 2]), 1)
policy.update_many(policy.choose_many(3), [0, 1, 1])
policy.estimate()
"""


def errors(cache, *arguments):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=variables, check=True, capture_output=True, text=True).stderr


def test_a_compiled_policy_needs_no_compiler_and_another_does(tmp_path):
    assert errors(tmp_path, "-m", "almoner", "compile", "IMED").startswith("[1/1] IMED: ")
    assert NOTICE not in errors(tmp_path, "-c", USE.format("IMED"))
    assert NOTICE in errors(tmp_path, "-c", "import almoner; almoner.UCB(2).choose()")


LIVE = """
from pathlib import Path
from almoner.cli import main
def run(line):
    main([*line.split(), "--store", "aid.db"])
run("apply aid.toml")
run("assign aid.toml people.csv --dry-run")
run("assign aid.toml people.csv")
for command, row in [("observe", ",4"), ("observe", "1,"), ("correct", "0,5")]:
    rows = "".join(f"0-{index},{row}\\n" for index in range(40))
    Path("told.csv").write_text("case,appeared,billed\\n" + rows)
    run(f"{command} aid.toml told.csv")
run("cancel aid.toml --id 0-45")
Path("aid.toml").write_text(Path("aid.toml").read_text().replace("18, 80", "18, 90"))
for line in "apply aid.toml", "explain people.csv", "explain --id 0-1", "status", "export":
    run(line)
"""


def test_a_compiled_campaign_leaves_the_commands_nothing_to_compile(almoner, tmp_path):
    almoner.edit("holdout", "wait = { seconds = 0.001 }\nholdout")
    errors(tmp_path, "-m", "almoner", "compile", "aid.toml")
    assert NOTICE not in errors(tmp_path, "-c", LIVE)


@pytest.mark.parametrize(
    ("name", "message"), [("LinUBC", "did you mean 'LinUCB'"), ("absent.toml", "absent.toml")]
)
def test_a_wrong_name_is_refused_before_anything_compiles(capsys, name, message):
    with pytest.raises(SystemExit, match="2"):
        main(["compile", "UCB", name])
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_cache_folder_that_cannot_be_made_is_refused(capsys, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file" / "cache"))
    with pytest.raises(SystemExit, match="2"):
        main(["compile", "UCB"])
    assert "NUMBA_CACHE_DIR must be a writable folder" in capsys.readouterr().err
