RUNS ?= ours kubectl
TRAFFIC := $(LAB) -m lab.real python -m traffic

.PHONY: traffic traffic-short

traffic: $(TOOLS) ## Migrate under load on real kubelets (root); RUNS may add rollback, no-local-wait, no-gates
	@$(TRAFFIC) $(RUNS)

# Status 77 means that this machine cannot run real kubelets.
traffic-short: $(TOOLS) ## Ours and its control only; passes, saying so, where real kubelets cannot run
	@$(TRAFFIC) ours no-local-wait || { test $$? = 77 && echo "Skipped the traffic check."; }
