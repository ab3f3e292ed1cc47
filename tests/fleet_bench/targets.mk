.PHONY: bench-fleet

bench-fleet: $(TOOLS) ## Time fleet_status over 10 and over 100 inventory clusters
	@$(LAB) -m fleet_bench
