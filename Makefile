PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint check-install peers

demo: $(VENV)/installed
	@$(BIN)/kerassurv demo

# Many tests start a process, and where Python writes no bytecode each would compile the package again.
test: $(VENV)/installed-dev
	$(BIN)/python -m compileall -q kerassurv
	$(BIN)/python -m pytest -n 2 --dist loadfile

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs the last commit outside the checkout, with the lowest and the newest versions that pyproject.toml allows.
check-install: $(VENV)/installed
	$(BIN)/python -m pip install --quiet -e ".[check-install]"
	$(BIN)/python scripts/check_install.py

$(VENV)/installed: pyproject.toml setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -e .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/python -m pip install --quiet -e ".[test,lint]"
	touch $@

# The libraries that the benchmarks compare with. They are never dependencies.
peers: .venv-peers/installed $(VENV)/installed-dev
	$(BIN)/python -m pip install --quiet -e ".[benchmarks]"

.venv-peers/installed: benchmarks/requirements-peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet -r $<
	touch $@
