# The recipe deletes a NodePool, which a kubeadm cluster does not have.
RUNS ?= ours $(if $(filter ovh,$(PROVIDER)),kubectl)
TRAFFIC := $(LAB) -m lab.real python -m traffic --provider $(PROVIDER)

.PHONY: traffic traffic-pulls traffic-short test-real

traffic: $(TOOLS) ## Migrate under load on real kubelets (root); RUNS may add rollback, no-local-wait, no-profile, pod-targets, no-pod-wait
	@$(TRAFFIC) $(RUNS)

# Status 77 means that this machine cannot run real kubelets.
traffic-short: $(TOOLS) ## Ours and its control only; passes, saying so, where real kubelets cannot run
	@$(TRAFFIC) ours no-local-wait || { test $$? = 77 && echo "Skipped the traffic check."; }

traffic-pulls: $(TOOLS) ## A lone pod's gap behind a slow registry, against kubectl (root)
	@$(LAB) -m lab.real python -m traffic.pulls

test-real: $(TOOLS) ## The real kubeadm join and reset, and apt, over SSH into real nodes (root)
	@$(LAB) -m lab.real pytest -q -m slow tests/integration/metal/test_kubeadm_real.py
