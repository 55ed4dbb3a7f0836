# Benchmarks of the Python package.

CORA ?= data/cora
WITH_PACKAGE = PYTHONPATH='$(abspath $(BUILD))/python'

.PHONY: bench-python bench-cora

bench: bench-python

bench-python: python-in-place $(BENCH_DATA)/dataset.yaml $(PEERS)/pyg/bin/python ## Python beside Lua, and gengine.pyg beside PyG
	@$(WITH_PACKAGE) $(call BENCH,python) '$(PEERS)' '$(PYTHON_TOOLS)/python'

bench-cora: python-in-place ## Accuracy and link AUC on the data set CORA, under gengine's loaders and PyG's
	@for loader in gengine pyg; do echo "GraphSAGE in PyTorch with the loader of $$loader"; \
	  $(WITH_PACKAGE) '$(PYTHON_TOOLS)/python' examples/pyg_sage.py '$(CORA)' --runs 10 --loader $$loader || exit; done
	@$(WITH_PACKAGE) '$(PYTHON_TOOLS)/python' spec/bench/link_auc.py '$(CORA)'
