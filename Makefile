PYTHON ?= python$(shell cat .python-version)
BIN = .venv/bin
# Many tests start Python anew, which may be set to keep no bytecode.
COMPILE = $(BIN)/python -m compileall -q fedfair strategies experiments

.PHONY: demo test test-slow check

demo: .venv/installed
	$(BIN)/fedfair compare

test: .venv/installed-dev
	$(BIN)/pytest -m "not slow" -n 2 --dist worksteal

test-slow: .venv/installed-all
	$(BIN)/pytest -m slow -n 2 --dist loadgroup

check: .venv/installed-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e '.[dev,rl]'
	$(COMPILE)
	touch .venv/installed $@

.venv/installed-all: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e '.[dev,rl,ray]'
	$(COMPILE)
	touch .venv/installed .venv/installed-dev $@
