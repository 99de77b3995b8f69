PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
KERNELS := $(shell find fastlogit/kernels -name '*.pyx' -o -name '*.pxd' -o -name '*.h')

.PHONY: demo test lint bench compare history clean

demo: $(VENV)/built
	$(BIN)/fastlogit demo

test: $(VENV)/built $(VENV)/extra-test
	bash ci/test.sh $(BIN)

lint: $(VENV)/built $(VENV)/extra-test $(VENV)/extra-lint
	bash ci/lint.sh $(BIN)

# BENCH passes options on, as in: make bench BENCH="--quick -b Fit"
bench: $(VENV)/built $(VENV)/extra-bench
	$(BIN)/asv machine --yes >/dev/null
	$(BIN)/asv run --python=same --show-stderr $(BENCH)

# Fails if a benchmark is worse at NEW than at BASE. The two take turns, so noise meets both.
BASE ?= main
NEW ?= HEAD
compare: $(VENV)/extra-bench
	$(BIN)/asv machine --yes >/dev/null
	rm -rf .asv/compared  # or results of other runs would be compared too
	sed 's|.asv/results|.asv/compared|' asv.conf.json > .asv-compare.json
	$(BIN)/asv continuous --config .asv-compare.json --factor 1.25 --interleave-rounds \
		--attribute rounds=4 --only-changed $(BENCH) $(BASE) $(NEW)

# Measures up to STEPS commits of main, and writes their history to .asv/html.
STEPS ?= 10
history: $(VENV)/extra-bench
	$(BIN)/asv machine --yes >/dev/null
	$(BIN)/asv run --skip-existing --steps $(STEPS) $(BENCH) ALL || [ $$? = 2 ]  # some are too old
	$(BIN)/asv publish

clean:
	rm -rf $(VENV) .asv build *.egg-info fastlogit/kernels/*.so fastlogit/kernels/*/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/built: pyproject.toml setup.py $(KERNELS) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# Installing the package again, with an extra, would compile the kernels again.
$(VENV)/extra-%: pyproject.toml | $(BIN)/python
	$(BIN)/python ci/requirements.py $* > $@.txt
	$(BIN)/python -m pip install --quiet --no-compile --requirement $@.txt
	touch $@
