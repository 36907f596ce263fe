PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: serve test lint gpu

# Options go in ARGS, as in `make serve ARGS="--port 8001"`.
serve: $(VENV)/.installed
	exec $(BIN)/lowdisc serve $(ARGS)

test: $(VENV)/.installed-dev $(VENV)/openapi
	$(BIN)/pytest --numprocesses 2 --dist loadgroup $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The GPU's tests and benchmarks. It installs nothing, and takes $(PYTHON) if there is no $(VENV).
gpu:
	$(or $(wildcard $(BIN)/python),$(PYTHON)) -m benchmarks.gpu $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Lowdisc needs Python 3.11 or later; name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	@touch $@

# Extras of pyproject.toml, such as `make .venv/.installed-gpu`.
$(VENV)/.installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable '.[$*]'
	@touch $@ $(VENV)/.installed

# A test generates a client with this. It needs older httpx and typer than ours, so it has its own.
$(VENV)/openapi: | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --target $@ openapi-python-client==0.29.1
