# `make bench` needs a GPU, PyTorch and a C compiler. It does not rebuild the library.
BENCHMARKS += permute chains reduce channel_norms slow_kernels foreach random_ops matmul splitk graphs changing_shapes host_cost host_bound probation training predictions advice losses alternatives jax_step rollout report

.PHONY: bench
bench:
	@test -f $(BUILD)/libshunt.so || { echo "$(BUILD)/libshunt.so is missing: run make first"; exit 1; }
	@for name in $(BENCHMARKS); do echo "== $$name"; python3 bench/$$name.py || exit; done
include bench/fit/fit.mk
