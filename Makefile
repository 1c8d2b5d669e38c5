PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: install browser demo test benchmark

install: $(VENV)/.installed

demo: install
	$(BIN)/python main.py --config=demo --workdir=runs/demo --allow_source_change
	@echo; echo "New sentences, labelled by the built-in model:"
	$(BIN)/python main.py predict semeval docs/new_sentences.txt --format=csv

# Installs Chromium when run as root with apt-get. Without Chromium, the browser tests are skipped.
browser:
	@if ! command -v chromium >/dev/null && command -v apt-get >/dev/null && [ $$(id -u) = 0 ]; then \
		apt-get update -qq && apt-get install -qq --no-install-recommends chromium >/dev/null; \
	fi

test: $(VENV)/.installed-test browser
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses=2 --dist=loadfile

benchmark: $(VENV)/.installed-benchmark
	$(BIN)/python -m benchmarks.throughput $(FLAGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[$*]'
	touch $@ $(VENV)/.installed
