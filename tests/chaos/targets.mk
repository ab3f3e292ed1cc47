STRIDE ?= 2
SEEDS ?= 4

.PHONY: chaos

chaos: $(TOOLS) ## Kill a migration and its rollback at every write, on PROVIDER's stand-in
	@$(LAB) -m chaos $(PROVIDER) --stride $(STRIDE) --seeds $(SEEDS) $(if $(ONLY),--only $(ONLY)) $(if $(SURGE),--surge)
