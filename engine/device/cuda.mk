# The CUDA back end is built where nvcc is found. `make NVCC=` leaves it out.

NVCC ?= $(or $(shell command -v nvcc),$(wildcard /usr/local/cuda/bin/nvcc))
# Machine code for these, and PTX of the first for any other card.
CUDA_ARCHS ?= 75 80 86 90 100 120

ifeq ($(NVCC),)
BACKEND_SOURCES := engine/device/cuda/absent.c
else
BACKEND_SOURCES := $(filter-out %/absent.c,$(wildcard engine/device/cuda/*.c))
# No sanitizer reaches the kernels, so the builds under build/ share them.
CUDA_BUILD := $(if $(filter build/%,$(BUILD)),build,$(BUILD))
FATBIN := $(CUDA_BUILD)/kernels/cuda/module.fatbin
BACKEND_FLAGS := -isystem $(dir $(realpath $(shell command -v $(NVCC))))../include \
  -DGE_FATBIN='"$(FATBIN)"' -DGE_CUDA_TARGETS='"$(CUDA_ARCHS:%=sm_%)"'

ARCHS_STAMP := $(CUDA_BUILD)/archs.$(subst $() ,-,$(strip $(CUDA_ARCHS))).stamp

$(FATBIN): $(wildcard kernels/cuda/* kernels/common/*) engine/device/cuda.mk $(ARCHS_STAMP)
	@mkdir -p $(@D)
	@echo "NVCC kernels/cuda/module.cu"
	@$(NVCC) -fatbin --threads 0 -I. -lineinfo -Werror all-warnings -Xptxas --warn-on-spills,--warning-as-error \
	  $(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch)) \
	  -gencode arch=compute_$(firstword $(CUDA_ARCHS)),code=compute_$(firstword $(CUDA_ARCHS)) \
	  kernels/cuda/module.cu -o $@

$(BUILD)/engine/device/cuda/backend.o: $(FATBIN)
endif

BACKEND_STAMP := $(BUILD)/backend.$(if $(NVCC),cuda,cpu).stamp
$(BUILD)/backend.cpu.stamp: NOTICE := No nvcc was found, so this build is CPU-only
