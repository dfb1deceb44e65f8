PYTHON ?= python3
BIN := .venv/bin
# A folder of the public recordings as .tar.xz archives, if you have one: see docs/datasets.md.
ARCHIVES ?= ../shared/data

.PHONY: demo test test-quick lint test-home-assistant test-arm

demo: .venv/demo.stamp
	$(BIN)/sensegate demo $(ARGS)

test: .venv/dev.stamp $(if $(SENSEGATE_DATA),,$(if $(wildcard $(ARCHIVES)/*.tar.xz),data/.stamp))
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

# Under a minute: no broker, browser, recording or training.
QUICK := tests/core tests/formats tests/pipelines tests/notify tests/released tests/test_docs.py
test-quick: .venv/dev.stamp
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not outside' $(QUICK) $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test-home-assistant: .venv/dev.stamp
	tests/home_assistant/run

test-arm: .venv/dev.stamp $(if $(SENSEGATE_DATA),,data/.stamp)
	tests/arm/run

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[web]'
	touch $@

.venv/dev.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

data/.stamp:
	mkdir -p data
	for archive in $(ARCHIVES)/*.tar.xz; do tar -xJf $$archive -C data || exit; done
	touch $@
