# `make demo` and `make test` set up all they need, in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint check-install clean

demo: .venv/installed
	$(BIN)/savh demo

test: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 8 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Builds a wheel from the last commit, and runs its demo where the checkout cannot be seen.
check-install: .venv/installed
	site=$$(mktemp -d) && trap 'rm -rf "$$site"' EXIT && \
	$(BIN)/pip install --quiet --no-deps --target "$$site" "git+file://$(CURDIR)" && \
	cd "$$site" && PYTHONPATH="$$site" XDG_CACHE_HOME="$$site" bin/savh demo

clean:
	rm -rf .venv .mypy_cache .pytest_cache .ruff_cache

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: run make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev,images,serve]'
	@touch $@ .venv/installed
