PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

.PHONY: install demo test lint check-install

install: $(VENV)/installed

$(VENV)/installed: setup.py constraints.txt scripts/install.sh
	PYTHON=$(PYTHON) scripts/install.sh $(VENV) --editable '.[demo,dev,fastbpe,serve]'
	touch $@

demo: install
	examples/demo/run.sh runs/demo

test: install
	OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist loadfile

lint: install
	ruff check .
	ruff format --check .
	mypy

check-install: install
	PYTHON=$(PYTHON) scripts/check_install.sh
