VENV ?= .venv
PYTHON ?= python3
PROVIDER ?= ovh

BIN := $(abspath $(VENV))/bin
# Targets that run Python depend on this.
TOOLS := $(VENV)/.installed
export PATH := $(BIN):$(PATH)
LAB := PYTHONPATH=tests $(BIN)/python
# Tests spend a good part of their time waiting for pods, so it takes over two workers a core to keep those busy.
WORKERS ?= $(shell cores=$$(nproc); echo $$((cores < 4 ? 2 * cores + 1 : 8)))
PYTEST := $(BIN)/pytest -q --numprocesses=$(WORKERS) --dist=worksteal
MARKED ?= not slow

# The rest of ansible-test's sanity tests download their tools.
OFFLINE_SANITY := action-plugin-docs compile empty-init ignores line-endings no-illegal-filenames no-smart-quotes \
	shebang symlinks use-argspec-type-path

.PHONY: help demo lab test test-features test-slow pytest lint linters sanity

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## /{printf "%-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: $(TOOLS) ## Migrate a pool in the lab, on PROVIDER's stand-in; PROVIDER=fleet converges three
	@$(LAB) -m $(if $(filter fleet,$(PROVIDER)),lab.fleet_demo,lab.demo $(PROVIDER) $(if $(CHARTS),--charts "$(CHARTS)"))

lab: $(TOOLS) ## Keep the demo's cluster up until Ctrl-C
	@$(LAB) -m lab.demo $(PROVIDER) --stay

test: $(TOOLS) ## Linters, types, unit tests and every safety test of a default setting
	@$(MAKE) --no-print-directory --jobs=2 pytest linters MARKED='not slow and not feature'

test-features: $(TOOLS) ## The rest of what CI runs: tests of options and messages, and ansible-test's sanity tests
	@$(MAKE) --no-print-directory --jobs=2 pytest sanity MARKED='feature and not slow'

test-slow: $(TOOLS) ## Variants and long waits
	@$(MAKE) --no-print-directory pytest MARKED=slow

pytest: $(TOOLS)
	$(PYTEST) -m '$(MARKED)' $(wildcard tests/unit tests/integration)

lint: $(TOOLS) ## Linters and types only
	@$(MAKE) --no-print-directory --jobs=2 --output-sync sanity linters

linters: $(TOOLS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=collections $(BIN)/lint-imports --no-cache
	! $(BIN)/radon cc --min D --show-complexity plugins | grep .
	$(BIN)/antsibull-changelog lint
	$(BIN)/ansible-lint --offline </dev/null

sanity: $(TOOLS) ## Build the collection, and run ansible-test's sanity tests on it
	work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && built="$$work/ansible_collections/bluegreen/nodepool" && \
	$(BIN)/ansible-galaxy collection build --output-path "$$work" </dev/null && \
	mkdir -p "$$built" && tar -xzf "$$work"/*.tar.gz -C "$$built" && cd "$$built" && \
	$(BIN)/ansible-test sanity --local --python $$($(BIN)/python -c 'import sys; print(*sys.version_info[:2], sep=".")') \
		$(addprefix --test ,$(OFFLINE_SANITY)) </dev/null && \
	$(CURDIR)/tests/release/sanity.sh </dev/null

# The stamp holds the requirements themselves, so that a fresh checkout can reuse an environment.
REQUIREMENTS := $(sort $(wildcard requirements*.txt))
ifneq ($(shell cat $(REQUIREMENTS) | cmp -s - $(TOOLS) && echo current),current)
.PHONY: $(TOOLS)
endif
$(TOOLS):
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: set PYTHON=")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	@cat $(REQUIREMENTS) > $@

include $(wildcard tests/*/targets.mk)
