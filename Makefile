# Each target sets up .venv first, and needs only Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
# Two workers mostly wait for real servers, and two keep the cores busy.
PYTEST_ARGS ?= -n 4 --dist loadgroup
ARGS ?=

BIN := $(VENV)/bin
PRODUCT := $(VENV)/.product-installed
TOOLS := $(VENV)/.tools-installed
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: help demo test lint format bench setup

help:
	@echo "make demo    place the example workloads on the example fleet"
	@echo "make test    run the tests; PYTEST_ARGS=... chooses some"
	@echo "make lint    check style, types and the direction of imports"
	@echo "make format  reformat the code"
	@echo "make bench   run the benchmarks; ARGS=--help lists their options; KARMADA_SCHEDULER=PATH runs Karmada too"
	@echo "make setup   only install the project and its tools in $(VENV)"

demo: $(PRODUCT)
	@PATH="$(abspath $(BIN)):$$PATH" bash config/examples/demo.sh

test: $(TOOLS)
	$(BIN)/python -m pytest $(PYTEST_ARGS)

lint: $(TOOLS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(TOOLS)
	$(BIN)/ruff format

bench: $(TOOLS)
	$(BIN)/python -m benchmarks $(ARGS)

setup: $(TOOLS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed; set PYTHON=")'
	$(PYTHON) -m venv $(VENV)

$(PRODUCT): pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	@touch $@

$(TOOLS): pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	@touch $@ $(PRODUCT)
