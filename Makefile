PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: run test test-slow lint benchmarks

run: .venv/installed
	$(BIN)/ecolad-tui --demo

test: .venv/installed
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not slow and not alone"
	$(BIN)/pytest -q -m alone

test-slow: .venv/installed
	$(BIN)/pytest -q -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# TSB-AD and emlearn are only called, and their own pins would downgrade NumPy and torch.
benchmarks: .venv/installed
	$(BIN)/pip install --quiet --no-deps TSB-AD emlearn
	$(BIN)/pip install --quiet -c constraints.txt emx-onnx-cgen
	$(BIN)/python -m benchmarks

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e ".[vehicle,mcu,cluster,dev]"
	touch $@
