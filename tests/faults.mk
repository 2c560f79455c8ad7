# The library with deliberately wrong kernels, for the tests of the shadow checks. `make` builds it,
# since `make test-gpu` builds nothing.
$(BUILD)/faults/libshunt.so: $(BUILD)/obj/tests/faults/wrong_kernel.o $(BUILD)/libshunt.so
	@mkdir -p $(@D) && $(CC) -s -o $@ $< $(LIB_OBJECTS) -Wl,--wrap=cuda_launch $(LIB_LDFLAGS) $(LIB_LIBS)

all: $(BUILD)/faults/libshunt.so
