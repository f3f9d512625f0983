PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test test-slow test-gymnax lint test-benchmarks docs site benchmarks kernels results

run: $(VENV)/installed
	$(BIN)/jaxrl train cartpole-dqn

test: $(VENV)/installed-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

test-slow: $(VENV)/installed-test $(VENV)/installed-ray $(VENV)/installed-tensorboard
	$(BIN)/pytest -m slow -n auto --maxprocesses 4 --dist worksteal

test-gymnax: $(VENV)/installed-test $(VENV)/installed-gymnax
	$(BIN)/pytest -m gymnax -n auto --maxprocesses 4

test-benchmarks: $(VENV)/installed
	$(BIN)/python -m benchmarks --quick

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/installed-docs
	$(BIN)/python -m jaxrl.report.reference > docs/fields.md
	$(BIN)/python -m benchmarks.page
	$(MAKE) site

site: $(VENV)/installed-docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

benchmarks: $(VENV)/installed
	$(BIN)/python -m benchmarks

kernels: $(VENV)/installed
	$(BIN)/python -m benchmarks.kernels

results: $(VENV)/installed-gymnax
	$(BIN)/python -m benchmarks.presets
	$(BIN)/python -m benchmarks.problems
	$(BIN)/python -m benchmarks.units

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@ $(VENV)/installed
