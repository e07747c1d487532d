PYTHON ?= python3
# Each has servers of its own, and takes about 1 GB.
JOBS ?= 3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint scenarios benchmark install

demo: $(INSTALLED)
	$(BIN)/toolkit demo

# ARGS="-m slow" runs the rest.
test: $(INSTALLED)
	$(BIN)/pytest --numprocesses $(JOBS) -m "not slow" $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

scenarios: $(INSTALLED)
	$(BIN)/toolkit scenario --all $(ARGS)

benchmark: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

install: $(INSTALLED)

# An editable install compiles nothing, and where Python may not keep bytecode, every process would do it again.
$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q toolkit
	touch $@
