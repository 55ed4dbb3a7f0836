# The extension of the Python package. setup.py builds it for a wheel, and spec/python/python.mk for the specs.

PYTHON ?= python3
PYTHON_FLAGS = -isystem $(shell '$(PYTHON)' -c 'import sysconfig; print(sysconfig.get_path("include"))')
EXTENSION := $(BUILD)/_native.abi3.so
EXTENSION_SOURCES := $(wildcard engine/python/native/*.c)

$(EXTENSION): $(EXTENSION_SOURCES) $(wildcard engine/python/*.h engine/python/native/*.h) $(BUILD)/libgengine.so.0
	@echo "LINK $@"
	@$(COMPILE) $(PYTHON_FLAGS) -shared $(LDFLAGS) $(EXTENSION_SOURCES) $(BUILD)/libgengine.so.0 -o $@ \
	  -Wl,-rpath,'$$ORIGIN/lib' $(shell pkg-config --libs luajit)
