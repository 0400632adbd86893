PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: run test check bench clean

run: $(READY)
	$(BIN)/python -m wsesim run programs/gmg_vcycle.py --size 64

test: $(READY)
	$(BIN)/python -m pytest -q -rfEs --numprocesses auto --maxprocesses 4 --dist loadfile

check: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)
	$(BIN)/python experiments/benchmark.py

clean:
	rm -rf .venv .mypy_cache .pytest_cache .ruff_cache .hypothesis

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@
