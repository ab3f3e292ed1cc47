.PHONY: bench-plan

bench-plan: $(TOOLS) ## Time the plan on 10,000 to 150,000 pods; PART=limit, migration or shortage
	@PYTHONPATH=tests:collections $(BIN)/python -m plan_bench $(PART)
