PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
# Without bytecode, every command that a test starts compiles its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-harnesses lint wheel-check docs lock

demo: $(READY)
	$(BIN)/checkrein demo

test: $(READY)
	$(BIN)/pytest -q -n auto

# The pinned Claude Code, Codex and OpenCode against a scripted model. Needs Node and npm.
test-harnesses: $(READY)
	$(BIN)/pytest -q -n 3 tests/harnesses

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: $(READY)
	sh .ci/wheel-check

docs: $(READY)
	$(BIN)/python -m tests.reference_pages

# Needs uv.
lock:
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml -o requirements.lock

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.lock
	$(BIN)/pip install -q --no-deps --no-build-isolation -e .
	touch $@
