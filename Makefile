PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check soak test-k8s test-gits bench clean

demo: .venv/.runtime
	$(BIN)/python examples/demo.py .demo

test: .venv/.dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -q -rs

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports

soak: .venv/.dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -q -m soak

test-k8s: .venv/.dev
	$(BIN)/pytest -q -m k8s

test-gits: .venv/.dev
	$(BIN)/pytest -q -m gits

bench: .venv/.dev
	$(BIN)/python benchmarks/run.py $(ONLY)

clean:
	rm -rf .venv .tools .demo build *.egg-info

.venv/.runtime: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt -e .
	touch $@

.venv/.dev: .venv/.runtime requirements-dev.txt
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@
