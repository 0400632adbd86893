PYTHON ?= python3
BIN := .venv/bin
PAPER := $(BIN)/python -m experiments.paper
PYTEST := $(BIN)/python -m pytest -q -rfEs --numprocesses auto --maxprocesses 4 --dist loadfile
SECONDS ?= 300
READY := .venv/.installed

.PHONY: run test test-all check fuzz bench paper paper-full figures clean

run: $(READY)
	$(BIN)/python -m wsesim run programs/gmg_vcycle.py --size 64

test: $(READY)
	$(PYTEST) -m "not extra"

test-all: $(READY)
	$(PYTEST)

check: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

fuzz: $(READY)
	NUMBA_BOUNDSCHECK=1 WSESIM_FUZZ_SECONDS=$(SECONDS) $(BIN)/python -m pytest -q -s --timeout 0 tests/fuzz

bench: $(READY)
	$(BIN)/python experiments/benchmark.py

paper: $(READY)
	$(PAPER) simulate --up-to 64
	$(PAPER) draw $(DRAW)

paper-full: $(READY)
	$(PAPER) simulate
	$(PAPER) draw $(DRAW)

figures: $(READY)
	$(PAPER) draw $(DRAW)

clean:
	rm -rf .venv .mypy_cache .pytest_cache .ruff_cache .hypothesis .import_linter_cache

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@
