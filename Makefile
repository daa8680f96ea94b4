# Each target sets up what it needs in .venv, with nothing but Python and pip.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint messages benchmarks

demo: $(VENV)/.base
	$(BIN)/fitline fit examples/houses.csv --target price -o houses.json
	$(BIN)/fitline predict houses.json area=120 rooms=4

test: $(VENV)/.test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

messages: $(VENV)/.test
	$(BIN)/python tools/messages.py

benchmarks: $(VENV)/.test
	$(INSTALL) -r benchmarks/requirements.txt
	$(INSTALL) --no-deps adelie==1.1.52  # it asks for NumPy 1, and runs on 2
	$(BIN)/python benchmarks/run.py

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: $(VENV)/.base
	$(INSTALL) -e '.[$*]'
	touch $@
