PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/python -m pip install --quiet
LLAMA_SERVER ?= $(or $(shell command -v llama-server),.llama/bin/llama-server)

.PHONY: demo docs test test-quick test-install test-label-studio test-judge test-pictures soak bench lint compile

demo: .venv/installed
	$(BIN)/crowdwise demo --out demo-output

test: .venv/installed-dev
	$(MAKE) --no-print-directory --jobs=2 lint compile
	$(BIN)/pytest -n auto --dist worksteal

test-quick: .venv/installed-dev
	$(BIN)/pytest -n auto --dist worksteal --quick

docs: .venv/installed-dev
	$(BIN)/python docs/scripts/references.py
	$(BIN)/python docs/scripts/outputs.py
	$(BIN)/python docs/scripts/screenshots.py

test-install: .venv/installed-dev
	$(BIN)/pytest tests/release -m install

test-label-studio: .venv/installed-dev .venv-label-studio/installed
	$(BIN)/pytest tests/integrations -m label_studio

test-judge: .venv/installed-dev $(LLAMA_SERVER)
	$(INSTALL) gguf
	CROWDWISE_LLAMA_SERVER=$(LLAMA_SERVER) $(BIN)/pytest tests/judges -m llama

test-pictures: .venv-pictures/installed
	.venv-pictures/bin/python -m pytest tests/features -m pretrained -s

soak: .venv/installed-dev
	$(BIN)/pytest tests/campaign/test_processes.py --kills 200 -s

bench: .venv/installed-bench
	$(BIN)/python benchmarks/peers.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Fills Numba's cache on the core that mypy leaves idle. Otherwise each test process compiles for itself.
compile: .venv/installed-dev
	$(BIN)/python tests/compile.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed

.venv/installed-bench: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[peers,dask]'
	touch $@ .venv/installed

.venv-label-studio/installed:
	$(PYTHON) -m venv .venv-label-studio
	.venv-label-studio/bin/python -m pip install --quiet label-studio==1.23.2
	touch $@

# One command installs the extras and sentence-transformers, which shows that their pins agree.
.venv-pictures/installed: pyproject.toml
	$(PYTHON) -m venv .venv-pictures
	.venv-pictures/bin/python -m pip install --quiet --editable '.[pictures,text]' sentence-transformers \
		hypothesis onnx pytest
	touch $@

.llama/bin/llama-server:
	micromamba create --yes --quiet --prefix ./.llama --channel conda-forge 'llama.cpp=*=cpu*'
