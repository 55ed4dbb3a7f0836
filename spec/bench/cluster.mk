.PHONY: bench-cluster

bench: bench-cluster

# The specs' helper starts the ranks, so that they talk over loopback only.
bench-cluster: all $(BENCH_DATA)/dataset.yaml ## Bytes from other ranks for each policy, with four ranks on this machine
	@$(GENGINE) run spec/bench/ranks.lua -- 4 "$(call BENCH,cluster)"
