# Two builds of the library have deliberate faults: wrong kernels to test the shadow checks, and
# misread launches to test probation. `make` builds both, since `make test-gpu` builds nothing.
WRAPPED_libshunt := cuda_launch cuda_try cuda_try_steps
WRAPPED_misread := cuda_launch $(addsuffix _elementwise_step,vectorized strided unrolled) \
	$(addsuffix _decode,sum layer_norm norm_parameters log_softmax cat roll)

$(BUILD)/faults/libshunt.so: $(BUILD)/obj/tests/faults/wrong_kernel.o
$(BUILD)/faults/misread.so: $(BUILD)/obj/tests/faults/misread.o
# In this one no call is a barrier, which the queue's random programs must notice.
WRAPPED_unordered := queue_barrier
$(BUILD)/faults/unordered.so: $(BUILD)/obj/tests/faults/unordered.o
test-preload: $(BUILD)/faults/unordered.so

# This one has no fault. It tells a test which calls of the driver it has seen.
WRAPPED_watched := driver_enter launch_take profiler_begin_activity
$(BUILD)/faults/watched.so: $(BUILD)/obj/tests/faults/watched.o
all: $(BUILD)/faults/watched.so

$(BUILD)/faults/%.so: $(BUILD)/libshunt.so
	@mkdir -p $(@D) && $(CC) -s -o $@ $(filter %.o,$^) $(LIB_OBJECTS) \
		$(WRAPPED_$*:%=-Wl,--wrap=%) $(LIB_LDFLAGS) $(LIB_LIBS)

all: $(BUILD)/faults/libshunt.so $(BUILD)/faults/misread.so

# This one replays recorded programs without regard to time.
WRAPPED_patient := window_patience_ns probation_of
$(BUILD)/faults/patient.so: $(BUILD)/obj/tests/faults/patient.o
all: $(BUILD)/faults/patient.so

# This one takes any GPU for one that was never measured.
WRAPPED_unknown_card := device_for_cuda
$(BUILD)/faults/unknown_card.so: $(BUILD)/obj/tests/faults/unknown_card.o
all: $(BUILD)/faults/unknown_card.so
