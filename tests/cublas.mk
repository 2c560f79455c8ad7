# The stand-in cuBLAS, in both major versions, and sanitized for the unit tests.
LT_STANDIN_SOURCES := tests/standin/cublas_lt.c tests/unit/floats.c rules/dtype.c

$(BUILD)/standin/libcublasLt.so.%: $(LT_STANDIN_SOURCES) $(BUILD)/standin/libcuda.so.1
	@$(LINK_STANDIN) -Wl,-Bsymbolic-functions -o $@ $^ -lm

$(BUILD)/standin/libcublas.so.%: tests/standin/cublas_handle.c $(BUILD)/standin/libcublasLt.so.%
	@$(LINK_STANDIN) -o $@ $^

$(BUILD)/san/libcublasLt.so.13: $(LT_STANDIN_SOURCES) $(BUILD)/san/libcuda.so.1
	@$(LINK_STANDIN) $(SANITIZE) -Wl,-Bsymbolic-functions -o $@ $^ -lm

$(BUILD)/san/test_matmul_steps: $(BUILD)/san/libcublasLt.so.13

STANDINS += $(foreach major,12 13,$(BUILD)/standin/libcublas.so.$(major))
