PYTHON ?= python3
BIN := .venv/bin
OLDER := 1.0 1.1 1.2

.PHONY: run test test-versions lint bench screenshots

run: .venv/run-installed
	$(BIN)/forkpoint $(ARGS)

test: .venv/dev-installed
	$(BIN)/pytest $(ARGS)

# The engine's tests on each older LangGraph. `make test` runs them on the newest.
test-versions: $(OLDER:%=test-on-%)

test-on-%: .venv/langgraph-%/installed
	.venv/langgraph-$*/bin/pytest tests/engine $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/dev-installed
	PYTHONPATH=tests:tests/support $(BIN)/python benchmarks/run.py $(ARGS)

screenshots: .venv/dev-installed
	PYTHONPATH=tests:tests/support $(BIN)/python docs/screenshots.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Forkpoint needs Python 3.11 or newer. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/run-installed: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[demos,mcp]'
	touch $@

.venv/dev-installed: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/run-installed

.PRECIOUS: .venv/langgraph-%/installed
.venv/langgraph-%/installed: tests/versions/%.txt tests/versions/common.txt .venv/dev-installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(@D) --editable '.[postgres,sqlite]' -r $<
	touch $@
