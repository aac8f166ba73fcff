# `make demo` and `make test` install what they need first. `make help` lists the targets.

# One profile serves the demo, the tests and the linter, so that nothing is built twice. `dev` builds sooner.
PROFILE ?= release
PROFILE_DIR := $(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
LLVM := $(or $(MLIR_SYS_220_PREFIX),/usr/lib/llvm-22)
VENV ?= .venv
CARGO_FLAGS := --locked --workspace --profile $(PROFILE)
CPP := $(shell find support dialects tools -name '*.cpp' -o -name '*.h')

export FLOE := $(TARGET)/$(PROFILE_DIR)/floe
export PYTHONPATH := $(abspath tools/python)

.PHONY: help packages browser venv build demo test test-rust test-lit test-e2e test-release search fuzz bench baseline lint format docs

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-13s %s\n", $$1, $$2 }' Makefile

packages:
	@scripts/install-packages.sh

# Only the test of the profile page needs it.
browser: packages
	@scripts/install-packages.sh chromium-headless-shell

venv: packages
	@scripts/make-venv.sh $(VENV)

build: packages ## Build floe, the opt tools, the language server, the dialect plugin and the Python module
	cargo build $(CARGO_FLAGS)
	ln -sf $(TARGET)/$(PROFILE_DIR)/libfloe_python.so tools/python/floe/_native.so

demo: build venv ## Compile an example model, run it, check the result against JAX, and print its profile
	$(VENV)/bin/python examples/demo.py $(TARGET)/demo

test: test-rust test-lit test-e2e ## Run every test that CI runs

test-rust: build ## Run the Rust tests
	cargo test $(CARGO_FLAGS)

test-lit: build venv ## Run the lit tests
	$(VENV)/bin/lit --succinct --verbose -Dprofile=$(PROFILE_DIR) test

test-e2e: build venv browser ## Run the end-to-end tests against JAX, and those of the Python package
	$(VENV)/bin/pytest --numprocesses auto

test-release: build venv browser ## Install the last commit as a user would, run the examples that download, and test on the newest JAX
	$(VENV)/bin/pytest --verbose test/release $(RELEASE)

search: build venv ## Run random programs and shrink what fails, with the options in SEARCH
	$(VENV)/bin/python test/e2e/search.py $(SEARCH)

fuzz: build venv ## Fuzz each reader for ten minutes, or only those in TARGETS
	PYTHONPATH=test/e2e $(VENV)/bin/python fuzz/seed.py
	fuzz/run.sh $(TARGETS)

bench: build venv ## Measure the tables of docs/performance.md, or only those in TABLES
	$(VENV)/bin/python bench/run.py $(TABLES)

baseline: build venv ## Record the latency, traffic and size that the tests hold generated code to
	$(VENV)/bin/python bench/baseline.py

lint: build venv ## Run the linters, and check the formatting and the generated references
	cargo fmt --all --check
	$(LLVM)/bin/clang-format --dry-run --Werror $(CPP)
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	scripts/dialect-reference.sh --check
	$(FLOE) internal-pass-reference | diff docs/passes.md - || { echo "error: docs/passes.md is out of date. Run: make docs"; exit 1; }
	cargo clippy $(CARGO_FLAGS) --all-targets -- -D warnings

format: venv ## Format the Rust, the C++ and the Python
	cargo fmt --all
	$(LLVM)/bin/clang-format -i $(CPP)
	$(VENV)/bin/ruff format

docs: build ## Generate the references of the dialects and of the passes
	scripts/dialect-reference.sh
	$(FLOE) internal-pass-reference >docs/passes.md
