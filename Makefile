# Each target sets up what it needs in $(VENV), given Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
# More requirements, such as PINS='pandas==2.2.*'.
PINS ?=
# Passed on to JupyterLab, pytest or the benchmarks.
ARGS ?=
RUN = $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)/python -m

.PHONY: lab test check bench
.PRECIOUS: $(VENV)/with-%

lab: $(VENV)/with-lab
	$(RUN) geoevent_nb.cli lab $(ARGS)

# Without Node, the tests against Koop are skipped.
test: $(VENV)/with-test $(if $(shell npm --version 2>/dev/null),tests/koop/node_modules)
	$(RUN) pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

check: $(VENV)/with-dev
	$(RUN) ruff check . .ci
	$(RUN) ruff format --check . .ci
	$(RUN) mypy

bench: $(VENV)/with-bench
	$(RUN) benchmarks $(ARGS)

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/with-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(RUN) pip install --quiet --disable-pip-version-check --editable ".[$*]" $(foreach pin,$(PINS),'$(pin)')
	touch $@

tests/koop/node_modules: tests/koop/package.json
	cd tests/koop && npm install --ignore-scripts --no-audit --no-fund
	touch $@
