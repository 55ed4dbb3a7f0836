# MPI is reached through a plug-in, so that nothing else needs it. It is built where pkg-config finds MPI_PACKAGE.
# `make MPI_PACKAGE=` leaves it out.

PACKAGES += libopenmpi-dev openmpi-bin iproute2
MPI_PACKAGE ?= $(firstword $(foreach name,ompi-c mpich,$(shell pkg-config --exists $(name) 2>/dev/null && echo $(name))))
MPI_PLUGIN := $(BUILD)/libgengine-mpi.so

binaries: $(if $(MPI_PACKAGE),$(MPI_PLUGIN),remove-mpi)

.PHONY: remove-mpi
remove-mpi:
	@rm -f $(MPI_PLUGIN)

$(MPI_PLUGIN): engine/dist/mpi/plugin.c engine/dist/transport.h engine/gengine.h engine/dist/dist.mk \
  $(BUILD)/mpi.$(MPI_PACKAGE).stamp
	@pkg-config --print-errors --exists $(MPI_PACKAGE)
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(COMPILE) $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(MPI_PACKAGE))) -shared $(LDFLAGS) $< -o $@ \
	  $(shell pkg-config --libs $(MPI_PACKAGE))

.PHONY: install-mpi
install: install-mpi
install-mpi: all
	@if [ -f $(MPI_PLUGIN) ]; then install -v -D -t '$(TARGET)/lib' $(MPI_PLUGIN); fi
