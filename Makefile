PYTHON ?= python3
VENV ?= .venv
# The release that the tests and the published figures were run with.
TORCH ?= torch==2.13.0
EXTRAS ?= dev
UV_OPTIONS ?= --torch-backend cpu
QUICK_TESTS ?= tests/issuing/test_outputs.py tests/readers tests/replay tests/stored tests/writers tests/test_api.py

BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: demo test lint lowest

demo: $(INSTALLED)
	$(BIN)/stationcast demo

# The tests are many and small, so two single-threaded workers beat one with two threads.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs the oldest release that pyproject.toml allows of each dependency, and runs the quick tests.
lowest: $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest --resolution lowest-direct $(UV_OPTIONS) --editable .
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest pytest hypothesis
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(VENV)/lowest/bin/pytest -q $(QUICK_TESTS)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet "$(TORCH)" --editable ".[$(EXTRAS)]"
	touch $@
