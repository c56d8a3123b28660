# Each target sets up what it needs in $(VENV), given Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
# More requirements, such as PINS='pandas==2.2.*'.
PINS ?=
# Passed on to JupyterLab, pytest or the benchmarks.
ARGS ?=
# The lowest version that pyproject.toml allows of each direct dependency goes here.
LOWEST = $(VENV)-lowest
BIN = $(if $(filter Windows_NT,$(OS)),Scripts,bin)
RUN = $(VENV)/$(BIN)/python -m
PYTEST = pytest -n auto --maxprocesses 4 --dist worksteal
# Without Node, the tests against Koop are skipped.
KOOP = $(if $(shell npm --version 2>/dev/null),tests/koop/node_modules)

.PHONY: lab test test-lowest check bench docs site serve-docs
.PRECIOUS: $(VENV)/with-%

lab: $(VENV)/with-lab
	$(RUN) geoevent_nb.cli lab $(ARGS)

test: $(VENV)/with-test $(KOOP)
	$(RUN) $(PYTEST) $(ARGS)

test-lowest: $(LOWEST)/installed $(KOOP)
	$(LOWEST)/$(BIN)/python -m $(PYTEST) -m 'not slow or first_steps' $(ARGS)

# Biome, which lints the JavaScript and CSS, needs Node.
check: $(VENV)/with-dev
	$(RUN) ruff check . .ci
	$(RUN) ruff format --check . .ci
	$(RUN) mypy
	$(VENV)/$(BIN)/lint-imports
	$(VENV)/$(BIN)/python .ci/imports.py
	npx --yes @biomejs/biome@~2.6 lint --error-on-warnings geoevent_nb

bench: $(VENV)/with-bench
	$(RUN) benchmarks $(ARGS)

# The manual, in site/. A broken link fails the build.
docs: $(VENV)/with-docs
	$(RUN) zensical build --clean --strict

# The manual, with the whole course as pages in place of its page about them. Running every lesson takes minutes.
site: docs $(VENV)/with-lab
	rm site/lessons/index.html
	$(RUN) geoevent_nb.cli lessons site/lessons --html

# A browser runs the search only on pages that come from a server.
serve-docs: $(VENV)/with-docs
	$(RUN) zensical serve --open $(ARGS)

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/with-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(RUN) pip install --quiet --disable-pip-version-check --editable ".[$*]" $(foreach pin,$(PINS),'$(pin)')
	touch $@

$(VENV)/uv: | $(VENV)/pyvenv.cfg
	$(RUN) pip install --quiet --disable-pip-version-check uv
	touch $@

# This extra holds those for the tests, the docs and the lab. uv installs it many times faster than pip.
$(VENV)/with-dev: pyproject.toml | $(VENV)/uv
	$(RUN) uv pip install --quiet --python $(VENV) --editable ".[dev]" $(foreach pin,$(PINS),'$(pin)')
	touch $@ $(VENV)/with-test $(VENV)/with-docs $(VENV)/with-lab

$(LOWEST)/installed: pyproject.toml | $(VENV)/uv
	$(RUN) uv venv --quiet --clear --python $(PYTHON) $(LOWEST)
	$(RUN) uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable ".[test]"
	touch $@

tests/koop/node_modules: tests/koop/package.json
	cd tests/koop && npm install --ignore-scripts --no-audit --no-fund
	touch $@
