"""The built wheel works away from the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from importlib.metadata import Distribution
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_command_runs_from_the_wheel(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    site = tmp_path / "site"
    zipfile.ZipFile(wheel).extractall(site)
    for needed in ("py.typed", "__init__.pyi", "report/page.html"):
        assert (site / "almoner" / needed).exists()
    (command,) = next(Distribution.discover(path=[str(site)])).entry_points
    program = f"import {command.module} as cli; assert 'site' in cli.__file__; cli.{command.attr}()"
    arguments = ["simulate", "bernoulli", "--horizon", "100", "--runs", "2", "--json"]
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        check=True,
    )
    assert json.loads(done.stdout)["policies"]
