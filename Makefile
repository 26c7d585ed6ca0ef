PYTHON ?= python3
BIN := .venv/bin

.PHONY: run install install-dev test check

run: install
	$(BIN)/archscout up $(ARGS)

install: .venv/installed

install-dev: .venv/installed-dev

test: install-dev
	@test -n "$$CHROMIUM" || command -v chromium google-chrome >/dev/null || $(BIN)/playwright install chromium
	$(BIN)/pytest $(ARGS)

check: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	ARCHSCOUT_HOME=.mypy_cache/home $(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Archscout needs Python 3.11 or newer: make run PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: requirements.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --requirement requirements.txt --editable .
	@touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	$(BIN)/pip install --quiet --requirement requirements.txt --requirement requirements-dev.txt
	@# The tests compare with timm's models alone. Its dependencies would replace torch with another build.
	$(BIN)/pip install --quiet --no-deps timm==1.0.32
	@touch $@
