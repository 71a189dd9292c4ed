# Each target works alone on a fresh machine. docs/setup.md has the details.
PYTHON ?= python3
BIN := .venv/bin
# What examples/classify.py exits with, after saying so, when it cannot fetch the model.
NO_MODEL := 3

.PHONY: wheel platform-wheel setup demo setup-tests test test-slow test-profiles lint

setup: .venv/.examples-installed
	$(BIN)/gpurt setup

demo: setup
	$(BIN)/gpurt build
	$(BIN)/python examples/tensors.py
	$(BIN)/python examples/classify.py || test $$? -eq $(NO_MODEL)

# Without Kompute its tests skip and say why, except in CI.
setup-tests: .venv/.dev-installed
	$(BIN)/gpurt setup --kompute || { test "$$CI" != true && $(BIN)/gpurt setup >/dev/null; }

# Most of the time goes to lavapipe's compiler, so here, and only here, it does not optimize.
test: setup-tests
	GALLIVM_PERF=nopt $(BIN)/pytest -n auto --dist worksteal -m "not slow"

test-slow: setup-tests
	$(BIN)/pytest -n auto --dist worksteal -m slow

OP_TESTS := tests/test_profiles.py tests/ops tests/nn tests/quant tests/fft tests/layouts
# Not subgroup16: lavapipe itself is faulty at that width. See docs/testing.md.
PROFILES := minimum debian subgroup4 subgroup8

test-profiles: $(PROFILES:%=test-profile-%)

test-profile-%: setup-tests
	GALLIVM_PERF=nopt $(BIN)/pytest -n auto --dist worksteal -m "not slow" -k "not kompute" \
		--profile $* $(OP_TESTS)

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The sdist, and from it the wheel for any system. Set-up gives it a compiler to prebuild with.
wheel: .venv/.wheels-installed
	$(BIN)/gpurt setup
	$(BIN)/python -m build

platform-wheel: .venv/.wheels-installed
	$(BIN)/python -m tools.wheels.manylinux

# A new environment gets its pip last, so one that was interrupted is made again.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "gpurt needs Python 3.11 or later. Name one: make PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv

# With no network, an environment that already runs gpurt is used as it is, and updated next time.
.venv/.examples-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.[examples]' && touch $@ || \
		{ $(BIN)/gpurt --help >/dev/null 2>&1 && echo "Going on with .venv as it is." >&2; }

.venv/.wheels-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.[wheels]'
	touch $@

.venv/.dev-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.examples-installed
