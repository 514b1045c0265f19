# PYTHON=python3.12, on the command line or in the environment, chooses the interpreter of a new VENV.
# CPU=1 installs the small build of torch without CUDA, and runs the demo with --cpu. FLAGS go to the demo's dlsm fit.
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
ON_CPU := $(if $(filter 1,$(CPU)),--cpu)
OUTER_PATH := $(PATH)
export PATH := $(BIN):$(PATH)

.PHONY: install demo test test-real-models lint check-install

install: $(VENV)/installed

$(VENV)/installed: setup.py constraints.txt scripts/install.sh
	PATH="$(OUTER_PATH)" scripts/install.sh $(ON_CPU) $(VENV) --editable '.[demo,dev,fastbpe,serve,wmt]'
	touch $@

demo: install
	examples/demo/run.sh runs/demo $(ON_CPU) $(FLAGS)

test: install
	OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist loadfile

test-real-models: install
	pytest tests/real_models

lint: install
	ruff check .
	ruff format --check .
	mypy
	lint-imports

check-install: install
	scripts/check_install.sh $(ON_CPU)
