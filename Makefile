# Each target installs what it needs. Pass options with ARGS: make run ARGS="--port 9000"
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check

.PHONY: install run test lint format

install: .venv/.installed

run: .venv/.installed
	$(BIN)/twoclicks serve $(ARGS)

# The accessibility test needs a package from npm, and skips without it.
# Two files of tests run at a time, so torch gets one thread in each.
test: .venv/.installed-dev $(if $(shell command -v npm),node_modules/.package-lock.json)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/.installed-dev node_modules/.package-lock.json
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy
	npm run --silent lint
	npm run --silent types

format: .venv/.installed-dev node_modules/.package-lock.json
	$(BIN)/ruff format
	$(BIN)/ruff check --fix
	npm run --silent format

$(BIN)/pip:
	@command -v $(PYTHON) > /dev/null || { echo "$(PYTHON) is missing. Install it, or give its path in PYTHON."; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(PIP) install --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(PIP) install --editable ".[dev]"
	touch .venv/.installed $@

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund
