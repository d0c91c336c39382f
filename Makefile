PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# MVIMPUTE_NO_R=1 leaves out R and the tests that need it.
ifeq ($(MVIMPUTE_NO_R),1)
TEST_NEEDS := $(VENV)/.dev
else
TEST_NEEDS := $(VENV)/.dev $(VENV)/.r
endif

.PHONY: demo test lint docs r-packages

demo: $(VENV)/.core
	$(BIN)/mvimpute demo

test: $(TEST_NEEDS)
	$(BIN)/pytest -n auto

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	$(BIN)/python scripts/api_reference.py > docs/api.md

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	@echo "Installing mvimpute into $(VENV)"
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	@echo "Installing mvimpute and its test tools into $(VENV)"
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@ $(VENV)/.core

$(VENV)/.r: pyproject.toml | $(VENV)/.dev r-packages
	$(BIN)/python -m pip install --quiet --editable ".[r]"
	@touch $@

r-packages:
	@sh scripts/install_r.sh
