PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
PLUGINS := $(wildcard plugins/*)
PLUGGED := $(VENV)/.plugins-installed

.PHONY: install demo test test-installs lint constraints release-project

install: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "partialab needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Only the checks need Ray and spaCy.
$(PLUGGED): $(READY) $(PLUGINS:%=%/pyproject.toml)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt $(PLUGINS:%=--editable %)
	touch $@

demo: $(READY)
	$(BIN)/partialab demo demo

test: $(PLUGGED)
	bash .ci/tools $(BIN)/python
	$(BIN)/python -m pytest

# The wheel, the last commit as a git install, and the examples. They download the real encoder.
test-installs: $(READY)
	$(BIN)/python -m pytest -m installed tests/installed

lint: $(PLUGGED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Save a small project in this release's formats, for every later release to open in a test.
release-project: $(READY)
	$(BIN)/python -m tests.releases.make

# Pin what is installed now. Local version labels such as +cpu are dropped, so any build fits.
constraints:
	$(BIN)/python -m pip list --format=freeze --exclude-editable --exclude pip | sed 's/+.*//' > constraints.txt
