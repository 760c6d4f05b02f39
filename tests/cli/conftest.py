import json
from pathlib import Path

import pytest
from live import CAMPAIGN_FILE, people

from almoner.cli import main


class Terminal:
    """Runs a command line on the store aid.db, and keeps what it printed."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, line, store="aid.db", code=0):
        ended = 0
        try:
            main([*line.split(), *(["--store", store] if store else [])])
        except SystemExit as exit:
            ended = exit.code
        self.out, self.err = self._capsys.readouterr()
        assert ended == code, self.err
        assert not code or self.err.count("\n") == 1
        return self.err if code else self.out

    def json(self, line, **options):
        return json.loads(self(f"{line} --json", **options))

    def edit(self, old, new):
        text = Path("aid.toml").read_text()
        assert old in text
        Path("aid.toml").write_text(text.replace(old, new))

    def files(self):
        return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.fixture
def almoner(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("aid.toml").write_text(CAMPAIGN_FILE)
    people(200).write_csv("people.csv")
    return Terminal(capsys)


@pytest.fixture
def assigned(almoner):
    """With a store in which everyone has a decision, as listed in decisions.csv."""
    almoner("apply aid.toml")
    almoner("assign aid.toml people.csv --out decisions.csv")
    return almoner
