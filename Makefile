PYTHON ?= python$(shell cat .python-version)
BIN = .venv/bin

.PHONY: demo test test-slow check

demo: .venv/installed
	$(BIN)/fedfair compare

test: .venv/installed-dev
	$(BIN)/pytest -m "not slow" -n 2 --dist worksteal

test-slow: .venv/installed-all
	$(BIN)/pytest -m slow -n 2 --dist loadfile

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
	touch .venv/installed $@

.venv/installed-all: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e '.[dev,rl,ray]'
	touch .venv/installed .venv/installed-dev $@
