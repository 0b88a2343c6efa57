PYTHON ?= python3
ARGS ?=
MAIN := .venv
# The second environment holds `imitation`, which needs an older Gymnasium and Stable-Baselines3.
# On Python 3.11 it also pins the lower bounds, which have no wheels for later Pythons.
OLD := .venv-imitation
OLD_PYTHON ?= $(PYTHON)
OLD_PINS = $(shell $(OLD)/bin/python -c \
	"import sys; sys.version_info < (3, 12) and print('-c constraints-imitation.txt')")

.PHONY: run test test-main test-imitation test-cuda test-package lint format docs bench results constraints

run: $(MAIN)/.installed
	$(MAIN)/bin/hrl train train.rounds=60 $(ARGS)

test: test-main test-imitation test-cuda

test-main: $(MAIN)/.installed-dev
	$(MAIN)/bin/pytest -q -n 2 --dist worksteal

test-imitation: $(OLD)/.installed
	$(OLD)/bin/python -c "import imitation"
	$(OLD)/bin/pytest -q $$(grep -v '^#' tests/oldest_libraries.txt)

test-cuda: $(MAIN)/.installed-dev
	if nvidia-smi -L >/dev/null 2>&1; then $(MAIN)/bin/pytest -q -m cuda; fi

test-package: $(MAIN)/.installed-dev
	$(MAIN)/bin/python -m tests.check_package

lint: $(MAIN)/.installed-dev
	$(MAIN)/bin/ruff check .
	$(MAIN)/bin/ruff format --check .
	$(MAIN)/bin/mypy
	$(MAIN)/bin/lint-imports

format: $(MAIN)/.installed-dev
	$(MAIN)/bin/ruff format .
	$(MAIN)/bin/ruff check --fix .

docs: $(MAIN)/.installed-dev
	NO_MKDOCS_2_WARNING=1 $(MAIN)/bin/mkdocs build

bench: $(MAIN)/.installed-dev $(OLD)/.installed $(MAIN)/release-1.1.0
	$(MAIN)/bin/hrl bench bench.release=$(MAIN)/release-1.1.0 $(ARGS)

$(MAIN)/release-1.1.0: | $(MAIN)/bin/python
	$(MAIN)/bin/python -m pip install -q --no-deps --target $@ 'git+file://$(CURDIR)@0b3c62b'

results: $(MAIN)/.installed-dev
	@test -n "$(HRL_DATA)" || { echo "set HRL_DATA to the folder that holds interaction/ and experts/"; exit 1; }
	$(MAIN)/bin/python -m docs.benchmarks.results --data "$(HRL_DATA)" $(ARGS)

$(OLD)/bin/python: override PYTHON := $(OLD_PYTHON)
%/bin/python:
	$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'hrl needs Python 3.11+; name one with PYTHON=')"
	$(PYTHON) -m venv $*

$(MAIN)/.installed: pyproject.toml setup.py constraints.txt | $(MAIN)/bin/python
	$(MAIN)/bin/python -m pip install -q -c constraints.txt -e .
	touch $@

$(MAIN)/.installed-dev: pyproject.toml setup.py constraints.txt | $(MAIN)/bin/python
	$(MAIN)/bin/python -m pip install -q -c constraints.txt -e '.[test,browser,lint,docs,atari,bench,export,highway,joblib,minari,minigrid,mlflow,mujoco,multiagent,ogbench,oracles,search,submitit,wandb,waymo]'
	touch $@ $(MAIN)/.installed

# Most of the second environment. It builds nothing here, so it may run beside the main install.
$(OLD)/.libraries: constraints-imitation.txt | $(OLD)/bin/python
	$(OLD)/bin/python -m pip install -q $(OLD_PINS) imitation
	touch $@

$(OLD)/.installed: pyproject.toml setup.py $(OLD)/.libraries
	$(OLD)/bin/python -m pip install -q $(OLD_PINS) -e '.[test,atari,imitation,multiagent]'
	touch $@

.PRECIOUS: %/bin/python

# Pins what the two environments hold now. Upgrade a package in them first.
FREEZE = -m pip freeze --exclude-editable | sed 's/+cpu$$//' | grep -viE '^(nvidia|cuda|triton)'
constraints:
	$(MAIN)/bin/python $(FREEZE) > constraints.txt
	$(OLD)/bin/python $(FREEZE) > constraints-imitation.txt
