CLUSTERS ?= 300
FIRST_SEED ?= 0
JUDGE := PYTHONPATH=tests:collections $(BIN)/python

.PHONY: judge

judge: $(TOOLS) ## Compare the plan with the real scheduler on CLUSTERS random clusters
	@$(JUDGE) -m judge $(CLUSTERS) $(FIRST_SEED)
