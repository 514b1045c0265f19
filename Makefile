# PYTHON=python3.12, on the command line or in the environment, chooses the interpreter of a new VENV.
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
OUTER_PATH := $(PATH)
export PATH := $(BIN):$(PATH)

.PHONY: install demo test lint check-install

install: $(VENV)/installed

$(VENV)/installed: setup.py constraints.txt scripts/install.sh
	PATH="$(OUTER_PATH)" scripts/install.sh $(VENV) --editable '.[demo,dev,fastbpe,serve]'
	touch $@

demo: install
	examples/demo/run.sh runs/demo

test: install
	OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist loadfile

lint: install
	ruff check .
	ruff format --check .
	mypy
	lint-imports

check-install: install
	scripts/check_install.sh
