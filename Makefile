PYTHON ?= python3
BIN := .venv/bin
PAPER := $(BIN)/python -m experiments.paper
PYTEST := $(BIN)/python -m pytest -q -rfEs --numprocesses auto --maxprocesses 4 --dist loadfile
SECONDS ?= 300
# Each stands for an installation: of what a run needs, with matplotlib, and with every tool.
BASE := .venv/.base
PLOT := .venv/.plot
DEV := .venv/.dev

.PHONY: run test test-all check fuzz bench paper paper-full figures clean
.NOTPARALLEL:

run: $(BASE)
	$(BIN)/python -m wsesim run programs/gmg_vcycle.py --size 64

test: $(DEV)
	$(PYTEST) -m "not extra"

test-all: $(DEV)
	$(PYTEST)

check: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

fuzz: $(DEV)
	WSESIM_CHECK_BOUNDS=1 WSESIM_FUZZ_SECONDS=$(SECONDS) $(BIN)/python -m pytest -q -s --timeout 0 tests/fuzz

bench: $(DEV)
	$(BIN)/python experiments/benchmark.py $(BENCH)

paper: $(PLOT)
	$(PAPER) simulate --up-to 64
	$(PAPER) draw $(DRAW)

paper-full: $(PLOT)
	$(PAPER) simulate
	$(PAPER) draw $(DRAW)

figures: $(PLOT)
	$(PAPER) draw $(DRAW)

clean:
	rm -rf .venv .mypy_cache .pytest_cache .ruff_cache .hypothesis .import_linter_cache

$(PLOT): EXTRA := [plot]
$(DEV): EXTRA := [dev]
$(BASE) $(PLOT) $(DEV): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".$(EXTRA)"
	touch $@
