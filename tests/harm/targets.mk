.PHONY: harm

# Another target has a default of its own for SEEDS.
harm: $(TOOLS) ## Remove machines from 200 random clusters, and check that nothing was harmed
	@$(LAB) -m harm $(if $(filter file,$(origin SEEDS)),,$(SEEDS:%=--seeds %)) $(FIRST:%=--first %) \
		--labs $(or $(LABS),$(WORKERS)) $(if $(CHECKOUT),--checkout "$(CHECKOUT)") $(if $(VERBOSE),--verbose)
