# The tests of chains need PyTorch's allocator and kernels, and a build that cuts windows at random.
$(BUILD)/standin/libc10.so: tests/standin/c10.c
	@mkdir -p $(@D) && $(CC) $(C_DIALECT) $(WARNINGS) -O1 -fPIC -shared -Wl,-soname,$(@F) -o $@ $^

$(BUILD)/standin/libelementwise.so: tests/standin/elementwise.c $(BUILD)/standin/libcuda.so.1
	@$(LINK_STANDIN) -o $@ $^ -lm

STANDINS += $(BUILD)/standin/libc10.so $(BUILD)/standin/libelementwise.so

WRAPPED_random_cuts := window_advance graph_link chain_build cuda_launch
$(BUILD)/faults/random_cuts.so: $(BUILD)/obj/tests/faults/random_cuts.o
all: $(BUILD)/faults/random_cuts.so
