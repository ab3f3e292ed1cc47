PART ?= all

.PHONY: bench

bench: $(TOOLS) ## Race the drain against kubectl and k8s_drain; PART=ours, peers, demo, realistic, check or scale
	@$(LAB) -m bench $(PART)
