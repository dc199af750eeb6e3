PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-label-studio soak lint

demo: .venv/installed
	$(BIN)/crowdwise demo --out demo-output

test: lint
	$(BIN)/pytest -n auto

test-label-studio: .venv/installed-dev .venv-label-studio/installed
	$(BIN)/pytest tests/integrations -m label_studio

soak: .venv/installed-dev
	$(BIN)/pytest tests/campaign/test_processes.py --kills 200 -s

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

.venv-label-studio/installed:
	$(PYTHON) -m venv .venv-label-studio
	.venv-label-studio/bin/python -m pip install --quiet label-studio==1.23.2
	touch $@
