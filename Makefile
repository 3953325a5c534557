PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-heavy test-servers docs

demo: .venv/has-local
	$(BIN)/troth run contrastive-probe --input examples/demo/input.yaml --model local
	@printf '\nNext, see every prompt and reply of this run on one page:\n  $(BIN)/troth view last\n' >&2

test: .venv/has-test
	@$(BIN)/python -m compileall -q interpreter
	$(BIN)/pytest -q -n auto --dist worksteal
	$(BIN)/troth check --strict composites examples evals

lint: .venv/has-lint .venv/has-local .venv/has-temporal .venv/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-heavy: .venv/has-test
	$(BIN)/pytest -q -n auto -m heavy

# These need `chromium`, `temporal` and PostgreSQL's programs on the PATH, and the network.
test-servers: .venv/has-local .venv/has-temporal .venv/has-test
	$(BIN)/pytest -q -m servers

docs: .venv/has-test
	$(BIN)/python docs/generate.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@$(BIN)/python -m compileall -q interpreter
	@touch $@
