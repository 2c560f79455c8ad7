# Unit tests are cmocka programs under the sanitizers, linked with the library's objects and a
# sanitized stand-in driver. Preload tests run the real libshunt.so over plain stand-ins.
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/san/unit/%,$(wildcard tests/unit/*/test_*.c))
UNIT_HELPERS := $(wildcard tests/unit/*.c)
DRIVER_SOURCES := tests/standin/grid.cc $(wildcard tests/standin/driver*.cc) $(KERNEL_SOURCES)

COMPILE_CXX = $(CXX) -x c++ -std=c++17 -Itests/standin/twin $(INCLUDES) -Wall -Werror \
	-Wno-unknown-pragmas -fno-strict-aliasing -ffp-contract=off -fPIC -MMD -MP
# Default symbol versions are named after the soname, as in the vendor's libraries.
LINK_STANDIN = $(CC) $(C_DIALECT) $(WARNINGS) -O1 -fno-optimize-sibling-calls -fPIC -shared \
	-Wl,-soname,$(@F),--default-symver,-rpath,$(abspath $(BUILD))/standin

define cpu_object_rules
$$(BUILD)/obj/%.o: %.$(1)
	@mkdir -p $$(@D) && echo "c++ $$<" && $$(COMPILE_CXX) -O1 -c -o $$@ $$<
$$(BUILD)/san/%.o: %.$(1)
	@mkdir -p $$(@D) && echo "c++ $$< (sanitized)" && $$(COMPILE_CXX) -Og -g1 $$(SANITIZE) -c -o $$@ $$<
endef
$(foreach suffix,cc cu,$(eval $(call cpu_object_rules,$(suffix))))

$(BUILD)/san/%.o: %.c
	@mkdir -p $(@D) && echo "cc $< (sanitized)" && $(COMPILE_C) -O1 $(SANITIZE) -c -o $@ $<

$(BUILD)/san/dispatch/cuda/kernels.o: $(FATBINS)

$(BUILD)/san/libshunt.a: $(call objects,san,$(filter-out hooks/lookup.c,$(LIB_SOURCES)))
	@rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/san/helpers.a: $(call objects,san,$(UNIT_HELPERS))
	@rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/san/libcuda.so.1: $(call objects,san,$(DRIVER_SOURCES))
	@$(CXX) $(SANITIZE) -shared -Wl,-soname,$(@F),-Bsymbolic-functions -o $@ $^

UNIT_LIBS = -lcmocka -ljson-c -lm
$(BUILD)/san/unit/%: $(BUILD)/san/tests/unit/%.o $(addprefix $(BUILD)/san/,helpers.a libshunt.a libcuda.so.1)
	@mkdir -p $(@D) && $(CC) $(SANITIZE) -o $@ -Wl,--no-as-needed,-rpath,'$$ORIGIN/../..' $^ $(UNIT_LIBS)

$(BUILD)/standin/libcuda.so.1: $(call objects,obj,$(DRIVER_SOURCES))
	@mkdir -p $(@D) && $(CXX) -shared -Wl,-soname,$(@F),-Bsymbolic-functions -o $@ $^

$(BUILD)/standin/libcudart.so.%: tests/standin/runtime.c $(BUILD)/standin/libcuda.so.1
	@$(LINK_STANDIN) -o $@ $^

$(BUILD)/standin/cuda%/libtorch_cuda.so: tests/standin/torch.c $(BUILD)/standin/libcudart.so.% \
		$(BUILD)/standin/libcuda.so.1
	@mkdir -p $(@D) && $(LINK_STANDIN) -o $@ $^

$(BUILD)/standin/libcuda_graph.so: tests/standin/cuda_graph.c $(BUILD)/standin/libcuda.so.1
	@$(CC) $(C_DIALECT) $(WARNINGS) -O1 -fPIC -shared -Wl,-rpath,$(abspath $(@D)) -o $@ $^

STANDINS += $(foreach major,12 13,$(BUILD)/standin/cuda$(major)/libtorch_cuda.so)
STANDINS += $(BUILD)/standin/libcuda_graph.so

UNIT_RUNS := $(UNIT_TESTS:%=%.run)

.PHONY: standins test test-unit test-preload test-gpu $(UNIT_RUNS)
.SECONDEXPANSION:
standins: $$(STANDINS)

test: test-unit test-preload

# The suites take turns, so that their output does not mix and none oversubscribes the cores.
ifneq ($(filter test,$(MAKECMDGOALS)),)
test-preload: | test-unit $(FUZZERS)
test-fuzz: | test-preload
endif

# Unit tests run side by side, so each prints its output in one piece when it ends.
test-unit: $(UNIT_RUNS)
$(UNIT_RUNS): %.run: %
	@output=$$($< 2>&1); status=$$?; printf '== %s\n%s\n' $< "$$output"; exit $$status

test-preload: all standins
	$(PYTHON) -m pytest -q --numprocesses=auto --dist=loadfile tests/preload

# This builds nothing, so that it runs on a machine that has only a copy of build/. Most files share
# the GPU, eight at a time, since each starts several jobs. The others run even if one of those fails.
# Each test is named as it starts, so that a run which is cut short shows what it was waiting for.
GPU_PYTEST = OMP_NUM_THREADS=1 python3 -m pytest -v tests/gpu
test-gpu:
	@test -f $(BUILD)/libshunt.so || { echo "$(BUILD)/libshunt.so is missing: run make first"; exit 1; }
	$(GPU_PYTEST) -m "not alone" --numprocesses=auto --maxprocesses=8 --dist=loadfile; shared=$$?; \
	$(GPU_PYTEST) -m alone && exit $$shared
