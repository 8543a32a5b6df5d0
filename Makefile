# Each target sets up what it needs in .venv. Pass options on with ARGS, as in
# `make test ARGS="-k join"`.

NEW_ENOUGH = 'import sys; sys.exit(sys.version_info < (3, 11))'
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c $(NEW_ENOUGH) 2>/dev/null && echo $$name && break; done)
BIN = .venv/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check \
	--constraint requirements.lock --editable
# Two for each of CI's cores, since many tests wait for a server. WORKERS=0 runs them in one process.
WORKERS ?= 4
# A file stays with one worker, so that its servers and fixtures are set up once.
PYTEST = $(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder
KERNEL_TESTS = tests/engine tests/join tests/stats tests/metrics tests/decode tests/files \
	tests/sources_kafka/test_reader.py tests/alerts/test_broken.py tests/alerts/test_inputs.py \
	tests/alerts/test_bins.py tests/alerts/test_counts.py tests/alerts/test_fit.py \
	tests/alerts/test_samples.py tests/alerts/test_series.py

.PHONY: demo test bounds broker bench lint lock

# Run the monitor on simulated traffic, with no broker.
demo: .venv/.runtime
	$(BIN)/monitor demo $(ARGS)

# Run the tests. They fetch Kafka and Prometheus into .services, and start and stop them.
test: .venv/.dev
	$(PYTEST) $(ARGS)

# Run the engine's tests with every kernel checking its indexes, compiled into a cache of its own.
bounds: .venv/.dev
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(CURDIR)/.venv/bounds-cache $(PYTEST) $(KERNEL_TESTS) $(ARGS)

# Run Apache Kafka on 127.0.0.1:9092 until interrupted.
broker: .venv/.dev
	$(BIN)/python -m tests.services broker $(ARGS)

bench: .venv/.dev
	$(BIN)/python -m benchmarks $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pin what pyproject.toml asks for, on every platform. ARGS=--upgrade moves the existing pins too.
lock: | $(BIN)/pip
	test -x $(BIN)/uv || $(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --quiet \
		--no-annotate --custom-compile-command "make lock" --output-file requirements.lock $(ARGS)

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Python 3.11 or newer is needed; name it with PYTHON=" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml requirements.lock | $(BIN)/pip
	@echo "Installing the monitor into .venv"
	@$(INSTALL) .
	@touch $@

.venv/.dev: pyproject.toml requirements.lock | $(BIN)/pip
	@echo "Installing the monitor and its development tools into .venv"
	@$(INSTALL) '.[dev]'
	@touch $@ .venv/.runtime
