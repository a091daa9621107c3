PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST_ARGS ?= -n 4
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements-dev.txt --editable
EXAMPLE := config/example

.PHONY: bench check demo demo-live test lint lock picture prove schema snapshot soak

demo: $(VENV)/.product
	@cd $(EXAMPLE) && $(abspath $(BIN))/sacctsync plan --state snapshot.json
	@echo
	@cd $(EXAMPLE) && $(abspath $(BIN))/sacctsync status --state snapshot.json
	@echo
	@cd $(EXAMPLE) && $(abspath $(BIN))/sacctsync usage --state snapshot.json

demo-live: $(VENV)/.product
	@PATH="$(abspath $(BIN)):$$PATH" tests/lab/demo live

# The tests that need no root: no Slurm lab, slapd or namespace.
check: lint
	$(BIN)/pytest -n 2 -m "not system"

test: lint
	$(BIN)/pytest $(PYTEST_ARGS)

# docs/faults.md says what a round is.
soak: $(VENV)/.development
	SACCTSYNC_SOAK_ROUNDS=10 $(BIN)/pytest -n 2 --maxschedchunk 1 tests/faults/test_soak.py

# docs/faults.md has the method. PROVE_ARGS takes seeds, or a saved case.
prove: $(VENV)/.development
	$(BIN)/python -m tests.prove $(PROVE_ARGS)

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: $(VENV)/.development
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m bench.offline
	$(BIN)/python -m bench.generated
	$(BIN)/python -m bench.exported
	$(BIN)/python -m bench.daemon
	$(BIN)/python -m bench.usage
	$(BIN)/python -m bench.corrections
	$(BIN)/python -m bench.live 5000 3
	$(BIN)/python -m bench.live 15000 0
	$(BIN)/python -m bench.live 50000 2

# These four rewrite files that are kept in git.
lock: $(VENV)/.development
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --all-extras \
		pyproject.toml -o requirements-dev.txt

picture: $(VENV)/.product
	PATH="$(abspath $(BIN)):$$PATH" docs/make-picture

schema: $(VENV)/.product
	for name in accounts qos users licenses settings; do $(BIN)/sacctsync schema $$name >config/schema/$$name.json; done

snapshot: $(VENV)/.product
	PATH="$(abspath $(BIN)):$$PATH" tests/lab/demo snapshot

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

$(VENV)/.development: $(VENV)/.product tests/lab/packages.txt
	tests/lab/install-packages
	$(INSTALL) '.[dev]'
	$(INSTALL) '.[ldap]' || echo "python-ldap did not build, so the LDAP tests will skip"
	@touch $@
