PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST ?= .venv-lowest
PEERS ?= .venv-peers

.PHONY: demo test test-lowest test-bounds lint bench

demo: $(VENV)/installed
	$(BIN)/almoner simulate court --plot court.png

test: lint
	$(BIN)/pytest -n 2 --dist loadfile

# These two compile differently from `test`, so each has a cache of its own.
test-lowest: $(LOWEST)/installed
	NUMBA_CACHE_DIR="$(abspath $(LOWEST))/numba-cache" $(LOWEST)/bin/pytest -m quick

test-bounds: $(VENV)/installed-dev
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR="$(abspath $(VENV))/numba-cache" $(BIN)/pytest -m quick

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/installed
	$(BIN)/python -m benchmarks speed.peers --peers "$(PEERS)" $(PARTS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

$(LOWEST)/installed: pyproject.toml .ci/lowest.py
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python .ci/lowest.py >$(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --quiet --requirement $(LOWEST)/pins.txt --editable ".[dev]"
	touch $@
