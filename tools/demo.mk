DEMO_JOB := bench/training.py --here --jobs gpt2 --steps 10
DEMO_PACKAGES := torch==2.11.0 transformers
HAS_GPU = $(shell nvidia-smi -L 2>/dev/null)

.PHONY: demo demo-gpu demo-standins
demo: all
	@$(MAKE) --no-print-directory PYTHON=$(PYTHON) $(if $(HAS_GPU),demo-gpu,demo-standins)

# The machine's own PyTorch is the one to show, where it has one.
HAS_TORCH = $(shell python3 -c 'from importlib.util import find_spec; \
	print("yes" if find_spec("torch") and find_spec("transformers") else "")')
DEMO_PYTHON = $(if $(HAS_TORCH),python3,$(PYTHON))
demo-gpu:
	@python=$(DEMO_PYTHON); \
	[ $$python = python3 ] || { echo "set-up: installing into $(VENV): $(DEMO_PACKAGES)"; \
		$(PIP_INSTALL) $(DEMO_PACKAGES); } && \
	echo "== GPT-2 training, stock PyTorch" && $$python $(DEMO_JOB) && \
	echo "== The same job under Shunt" && $(BUILD)/shunt run -- $$python $(DEMO_JOB)

demo-standins: standins
	@echo "== No GPU here: replaying launches recorded from PyTorch over the CPU stand-ins"
	@rm -rf $(BUILD)/demo
	@SHUNT_MIN_BYTES=0 PYTHONPATH=tests/standin $(BUILD)/shunt run --dir $(BUILD)/demo -- \
		$(PYTHON) tests/record/replay.py 2.11
	@echo "== shunt report --top 5 $(BUILD)/demo" && $(BUILD)/shunt report --top 5 $(BUILD)/demo
	@echo "== NO SPEED WAS MEASURED. Shunt's kernels ran on the CPU; times above are a model's estimates."
