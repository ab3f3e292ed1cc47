.PHONY: bench-plan

bench-plan: $(TOOLS) ## Time the plan on 10,000 pods (PART=limit), and on 15,000 and 150,000 (PART=growth)
	@PYTHONPATH=tests:collections $(BIN)/python -m plan_bench $(PART)
