CLUSTERS ?= 300
FIRST_SEED ?= 0
JUDGE := PYTHONPATH=tests:collections $(BIN)/python

.PHONY: judge bench-plan

judge: $(TOOLS) ## Compare the plan with the real scheduler on CLUSTERS random clusters
	@$(JUDGE) -m judge $(CLUSTERS) $(FIRST_SEED)

bench-plan: $(TOOLS) ## Time the plan on 500 nodes and 10,000 pods
	@$(JUDGE) -m judge.bench
