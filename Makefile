PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet $(PIP_FLAGS) --constraint constraints.txt
READY := $(VENV)/.installed
PLUGINS := $(wildcard plugins/*)
TOOLS := $(VENV)/.tools-installed
# Several processes with one thread each. tests/markers.py shares the tests among them.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 \
	--dist loadgroup --no-loadscope-reorder
MARKERS ?= not installed
# Containers often set this, and each of the tests' many processes would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-fast test-installs test-setup test-programs test-studio-env \
	test-llama-program test-llama-model lint constraints release-project

install: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) .ci/supported.py
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --upgrade pip
	$(INSTALL) --editable .
	touch $@

# Only the checks need the test tools, Ray and spaCy.
$(TOOLS): $(READY) $(PLUGINS:%=%/pyproject.toml)
	$(INSTALL) --editable '.[dev]' $(PLUGINS:%=--editable %)
	touch $@

demo: $(READY)
	$(BIN)/partialab demo demo

test: $(TOOLS)
	bash .ci/tools $(BIN)/python
	$(PYTEST) -m '$(MARKERS)'

test-fast: $(TOOLS)
	$(PYTEST) -m 'not installed and not server and not slow'

# The pins, a wheel, the last commit as a git install, the examples, and a bare checkout.
test-installs: $(TOOLS)
	$(PYTEST) -m installed tests/installed

# The downloads that `make test` would make one after another. With --jobs they overlap.
test-setup: $(TOOLS) test-programs test-studio-env test-llama-model

test-programs:
	bash .ci/tools

test-studio-env: $(READY)
	$(BIN)/python .ci/install_studio.py

test-llama-program:
	$(PYTHON) -m tests.machines.llama_setup

test-llama-model: $(TOOLS) test-llama-program
	$(BIN)/python -m tests.machines.llama_setup model

lint: $(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Save a small project and record the interface, for the tests of every later release.
release-project: $(TOOLS)
	$(BIN)/python -m tests.releases.make
	OMP_NUM_THREADS=1 $(BIN)/python -m tests.releases.record .

# Resolve for every platform at once. A pin that still fits stays, unless UPGRADE names its package.
constraints:
	printf -- '-e %s\n' '.[dev,bench]' $(PLUGINS) | $(BIN)/uv pip compile - --quiet --universal \
		--python $(BIN)/python --python-version 3.11 --no-annotate $(UPGRADE:%=--upgrade-package %) \
		$(patsubst %,--no-emit-package %,partialab $(notdir $(PLUGINS))) \
		--custom-compile-command 'make constraints' --output-file constraints.txt
