PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/autoresearch demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n 3

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One at a time, on an otherwise idle machine. `make bench BENCHMARKS=overhead` runs just one.
BENCHMARKS ?= commands overhead overlap parallel floods tokens shell page soak ladders tuner_partner keep_rules final_interval under_load
bench: .venv/installed-dev
	@set -e; for name in $(BENCHMARKS); do echo "\n## $$name\n"; $(BIN)/python -m benchmarks.$$name; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	@touch $@ .venv/installed
