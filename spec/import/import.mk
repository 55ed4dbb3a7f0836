# SciPy writes the specs' arrays. The `ogb` package brings PyTorch, so the check against it is a target of its own.
DEV_PACKAGES += python3-scipy zstd

.PHONY: test-ogb
test-ogb: all $(CACHE)/ogb/bin/python ## Check the OGB importer against the ogb package's reader and writer
	@GENGINE_TEST_OGB='$(CACHE)/ogb/bin/python' $(BUSTED) spec/import/ogb_spec.lua

$(CACHE)/ogb/bin/python:
	$(CONDA_CREATE) '$(CACHE)/ogb' python=3.11 ogb 'pytorch=*=cpu*'
