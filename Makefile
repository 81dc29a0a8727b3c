PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# uv leaves bytecode to the first import; without it, every start takes seconds longer.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo lint test docs wheel-check benchmark

demo: $(VENV)/.installed
	$(BIN)/cohortkit demo --out out/demo --overwrite

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

docs: $(VENV)/.installed-dev
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/sphinx-build -W --keep-going -q docs docs/_build/html

benchmark: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks

# Installs the wheel, without extras, outside the checkout, and runs the demo there.
wheel-check: $(VENV)/.installed-dev
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	$(BIN)/uv build --quiet --wheel --python $(BIN)/python --out-dir "$$scratch" && \
	$(BIN)/uv venv --quiet --python $(BIN)/python "$$scratch/env" && \
	$(BIN)/uv pip install --quiet --python "$$scratch/env/bin/python" "$$scratch"/*.whl && \
	cd "$$scratch" && env/bin/cohortkit demo --out demo && test -s demo/index.html

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

$(VENV)/.installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[dev]"
	touch $@
