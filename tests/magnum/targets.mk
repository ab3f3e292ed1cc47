# Magnum pins some 110 packages, so it gets an environment of its own.
MAGNUM_VENV ?= $(VENV)-magnum

.PHONY: test-magnum-api

test-magnum-api: $(TOOLS) $(MAGNUM_VENV)/.installed ## The provider contract and Magnum's tests, on the real Magnum API
	LAB_MAGNUM_PYTHON=$(abspath $(MAGNUM_VENV))/bin/python $(BIN)/pytest -q -k magnum \
		tests/integration/test_provider_contract.py tests/integration/clouds/test_magnum.py

$(MAGNUM_VENV)/.installed: tests/magnum/requirements.txt
	$(BIN)/python -m venv $(MAGNUM_VENV)
	$(MAGNUM_VENV)/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@
