# Needs only Python 3.11 to 3.13 and make. The environment is left in .venv.
PYTHON ?= python3
UV := .tools/uv/bin/uv
SYNC = $(UV) sync --quiet --locked --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')"
BIN := .venv/bin
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: demo test test-system test-t1 test-windows lint docs bench bench-t1 bench-studies bench-commands
.PHONY: calibration accuracy prognosis person subgroups fluency-accuracy env env-t1

demo: env
	$(BIN)/cogvox demo

test: env
	$(ONE_THREAD) $(BIN)/pytest -q -n 2 --dist loadfile

# docs/architecture.md lists the programs that these need on PATH. Namespaces need root.
test-system: env
	$(ONE_THREAD) $(BIN)/pytest -q -n 2 --dist loadfile -m system --ignore tests/segmentation

test-t1: env-t1
	$(ONE_THREAD) .venv-t1/bin/pytest -q -m '' tests/segmentation

# Wine, MinGW's C compiler and micromamba on PATH. Windows Python is left in build/windows.
test-windows: env
	tests/windows/install.sh $(UV)
	$(ONE_THREAD) $(BIN)/pytest -q --basetemp build/windows-tests tests/windows/under_wine.py

lint: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check --quiet .
	$(BIN)/mypy -p cogvox
	$(BIN)/lint-imports --no-cache

# The manual as a site, in build/site. A broken link or a malformed docstring fails it.
docs: $(UV)
	$(SYNC) --extra fluency --extra s3 --group docs
	$(BIN)/mkdocs build --strict

# docs/performance.md lists the peers. TOPICS="ingest kernels" runs only those.
bench: env
	$(ONE_THREAD) $(BIN)/python -m benchmarks $(TOPICS)

bench-t1: env-t1
	$(ONE_THREAD) .venv-t1/bin/python -m benchmarks t1

bench-studies bench-commands: env
	$(ONE_THREAD) $(BIN)/python -m benchmarks.$(@:bench-%=%) $(TOPICS)

calibration accuracy prognosis person subgroups: env
	$(ONE_THREAD) $(BIN)/python -m simulations.$@ $(TOPICS)

# Needs the real lists, in COGVOX_TEST_DATA.
fluency-accuracy: env
	$(ONE_THREAD) $(BIN)/python -m benchmarks.fluency_accuracy

env: $(UV)
	$(SYNC) --extra fluency --extra s3

# antspyx holds back SciPy, so it has an environment of its own.
env-t1: $(UV)
	UV_PROJECT_ENVIRONMENT=.venv-t1 $(SYNC) --no-dev --extra t1 --group t1-test

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet --disable-pip-version-check 'uv>=0.9'
