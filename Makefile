# `make` builds build/libshunt.so and build/shunt. docs/install.md lists the other targets.
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-builtin-rules

# The build uses every core, unless the caller gave -j or named a goal that must not run beside
# the others, as in `make clean all`.
SERIAL_GOALS := clean format demo test-gpu bench fit
ifneq ($(and $(word 2,$(MAKECMDGOALS)),$(filter $(SERIAL_GOALS),$(MAKECMDGOALS))),)
.NOTPARALLEL:
else ifeq ($(MAKELEVEL)$(filter -j% --jobs%,$(shell echo "$$MAKEFLAGS")),0)
MAKEFLAGS += -j$(shell nproc)
endif

BUILD := build
# This folder gets the GPU code and all that embeds it. The demo, which needs less, names another.
PRODUCT := $(BUILD)
# Each kernel has a cubin for each of these architectures, and PTX for the first.
ARCHS ?= 80 90 100
-include tools/setup.mk
NVCC ?= nvcc
CUDA_INCLUDE ?= /usr/local/cuda/include
PYTHON ?= python3

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wno-missing-field-initializers
INCLUDES = -I. -isystem $(CUDA_INCLUDE)
C_DIALECT = -std=gnu11 -D_GNU_SOURCE $(INCLUDES)
COMPILE_C = $(CC) $(C_DIALECT) $(WARNINGS) $(CFLAGS) -fPIC -fvisibility=hidden \
	-ftls-model=initial-exec -fno-plt -ffunction-sections -fdata-sections -MMD -MP -Wa,-I$(PRODUCT)/kernels

LIB_SOURCES := $(wildcard shim/*.c) $(sort $(shell find rules dispatch hooks -name '*.c'))
CLI_SOURCES := $(wildcard cli/*.c cli/*/*.c)
KERNEL_SOURCES := $(wildcard kernels/*/*.cu)
objects = $(patsubst %,$(BUILD)/$(1)/%.o,$(basename $(2)))
FATBINS := $(KERNEL_SOURCES:%.cu=$(PRODUCT)/%.fatbin)
EMBEDDER := obj/dispatch/cuda/kernels.o
LIB_OBJECTS := $(patsubst $(BUILD)/$(EMBEDDER),$(PRODUCT)/$(EMBEDDER),$(call objects,obj,$(LIB_SOURCES)))

# The library is never unloaded, because threads' destructors point into it.
LIB_LDFLAGS = -shared -gz -Wl,-soname,libshunt.so,--version-script=hooks/libshunt.map \
	-Wl,--exclude-libs,ALL,--gc-sections,-z,defs,-z,nodelete,-z,now
LIB_LIBS = -l:libjson-c.a -l:libffi_pic.a
CLI_LDFLAGS = -Wl,--gc-sections
CLI_LIBS = -l:libjson-c.a -lm

include $(filter-out tools/setup.mk,$(wildcard */*.mk))

.PHONY: all clean
all: $(PRODUCT)/libshunt.so $(PRODUCT)/shunt

$(PRODUCT)/libshunt.so: $(LIB_OBJECTS) hooks/libshunt.map
	@echo "link $@" && $(CC) -o $@ $(LIB_OBJECTS) $(LIB_LDFLAGS) $(LIB_LIBS)

# The command takes from this archive only what it calls. Its own dlopen must not find the hook.
$(PRODUCT)/obj/libshunt.a: $(filter-out %/hooks/lookup.o,$(LIB_OBJECTS))
	@rm -f $@ && $(AR) qcs $@ $^

$(PRODUCT)/shunt: $(call objects,obj,$(CLI_SOURCES)) $(PRODUCT)/obj/libshunt.a
	@echo "link $@" && $(CC) -o $@ $(filter %.o %.a,$^) $(CLI_LDFLAGS) $(CLI_LIBS)

$(BUILD)/obj/%.o: %.c | $(TOOLS_FOUND)
	@mkdir -p $(@D) && echo "cc $<" && $(COMPILE_C) -c -o $@ $<

$(BUILD)/obj/%.o: %.S | $(TOOLS_FOUND)
	@mkdir -p $(@D) && echo "cc $<" && $(COMPILE_C) -c -o $@ $<

$(PRODUCT)/$(EMBEDDER): dispatch/cuda/kernels.c $(FATBINS)
	@mkdir -p $(@D) && echo "cc $<" && $(COMPILE_C) -c -o $@ $<

GENCODES = $(foreach arch,$(ARCHS),-gencode=arch=compute_$(arch),code=sm_$(arch)) \
	-gencode=arch=compute_$(firstword $(ARCHS)),code=compute_$(firstword $(ARCHS))

# Without this option, the interpreter would find each function's code by a binary search.
$(PRODUCT)/kernels/chain/%.fatbin: KERNEL_FLAGS := --jump-table-density=0

$(PRODUCT)/kernels/%.fatbin: kernels/%.cu | $(TOOLS_FOUND)
	@mkdir -p $(@D) && echo "nvcc $<"
	@$(NVCC) -std=c++17 -I. -Werror all-warnings $(GENCODES) -MMD -MP -MF $(@:.fatbin=.d) \
		$(KERNEL_FLAGS) -Xfatbin=-compress-all -fatbin -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj $(BUILD)/san $(BUILD)/kernels $(BUILD)/demo -name '*.d' 2>/dev/null)
