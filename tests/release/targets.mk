OLDEST_CORE := 2.18
OLDEST_KUBERNETES := 1.21.0
OLDEST_CLIENT := 30.1
# The newest ansible-core needs the newest Python: pip takes the latest release that this one can run.
NEWEST_PYTHON ?= $(PYTHON)
TESTS ?= tests/unit tests/integration
# Many other tests use what Kubernetes has gained since.
OLDEST_TESTS ?= tests/integration/test_versions.py tests/integration/test_runner.py \
	tests/integration/test_migration.py::test_pools_that_terraform_owns_are_never_written \
	tests/integration/test_external.py::test_blue_is_emptied_for_its_owner_to_remove
ANTSIBULL_DOCS := $(BIN)/antsibull-docs

.PHONY: test-cores test-oldest-core test-newest-core test-oldest reference changelog

test-cores: test-oldest-core test-newest-core ## The tests on the oldest and the newest ansible-core; see CONTRIBUTING.md

test-oldest-core:
	$(call test-with,$(PYTHON),$(VENV)-oldest,ansible-core~=$(OLDEST_CORE).0 kubernetes~=$(OLDEST_CLIENT).0)

test-oldest: ## Two migrations and a cancel on the oldest Kubernetes, with the oldest ansible-core and client library
	LAB_KUBERNETES_VERSION=$(OLDEST_KUBERNETES) $(MAKE) test-oldest-core TESTS='$(OLDEST_TESTS)'

test-newest-core:
	$(call test-with,$(NEWEST_PYTHON),$(VENV)-newest,ansible-core)

# A Python, the environment to make with it, and further requirements.
define test-with
	test -x $(2)/bin/pip || $(1) -m venv $(2)
	$(2)/bin/pip install --quiet --disable-pip-version-check --upgrade -r requirements-dev.txt $(3)
	$(2)/bin/ansible --version </dev/null | grep -E '^ansible|python version'
	PATH="$(abspath $(2))/bin:$$PATH" $(subst $(BIN),$(abspath $(2))/bin,$(PYTEST)) $(TESTS)
endef

reference: $(TOOLS) ## Generate the reference of modules, roles and plugins in build/reference
	test -x $(ANTSIBULL_DOCS) || $(BIN)/pip install --quiet --disable-pip-version-check 'antsibull-docs~=2.28'
	rm -rf build/reference
	mkdir -p -m 755 build/reference
	$(ANTSIBULL_DOCS) collection --use-current --squash-hierarchy --fail-on-error --output-format simplified-rst \
		--dest-dir build/reference bluegreen.nodepool </dev/null

changelog: $(TOOLS) ## Add the new fragments to CHANGELOG.rst, under galaxy.yml's version
	$(BIN)/antsibull-changelog release --update-existing --reload-plugins </dev/null
