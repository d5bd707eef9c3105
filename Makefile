PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint docs bench oldest leaderboard

# One round of the three target folds, for the paper's method and its baseline.
demo: $(VENV)/.base
	$(BIN)/da3d-bench sweep --task simulated --backbone pointnet --method source_only \
		--method dann_entropy --seeds 3 --budget quick --out runs/demo

test: $(VENV)/.dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest \
		--numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	$(BIN)/mkdocs build --strict

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks.speed

# Installs the wheel with every dependency at its lower bound, and runs the main command.
OLDEST ?= build/oldest
oldest: | $(BIN)/python
	$(INSTALL) uv
	$(BIN)/uv venv --clear --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip install --python $(OLDEST) --resolution lowest-direct \
		--requirements pyproject.toml --extra dask --extra onnx
	$(BIN)/uv pip install --python $(OLDEST) --reinstall-package da3d-bench .
	cd $(OLDEST) && bin/da3d-bench run --method dann_entropy --backbone pointnet

# Repeats every committed run, which takes about three hours on two cores, and rebuilds the pages.
leaderboard: $(VENV)/.base
	$(BIN)/da3d-bench sweep benchmarks/leaderboard.toml --out runs/leaderboard
	$(BIN)/da3d-bench leaderboard leaderboard --add runs/leaderboard

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dask,dev,docs,onnx,pretrained,tensorboard]"
	touch $@ $(VENV)/.base
