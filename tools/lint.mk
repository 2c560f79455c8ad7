# Warnings are errors. `make lint` runs clang-tidy on several files at once, and
# `make tidy/FILE` on one.
sources = $(shell find * -path $(BUILD) -prune -o -type f \( -false $(1:%=-o -name '*.%') \) -print)
FORMATTED := $(call sources,c h cc cu cuh)
TIDIED := $(addprefix tidy/,$(filter %.c,$(FORMATTED)))
TYPED_PYTHON = $(filter-out tests/%,$(call sources,py))

.PHONY: lint lint-format lint-layers lint-python format $(TIDIED)
lint: lint-format lint-layers lint-python $(TIDIED)

lint-format:
	@clang-format --dry-run --Werror $(FORMATTED)

lint-layers:
	@$(PYTHON) tools/check_layers.py $(FORMATTED)

lint-python:
	@$(PYTHON) -m ruff check --quiet .
	@$(PYTHON) -m ruff format --check --quiet .
	@$(PYTHON) -m mypy --no-error-summary --scripts-are-modules $(TYPED_PYTHON)

# In `make test lint`, clang-tidy uses the time in which the suites in Python wait for their jobs.
ifneq ($(filter test,$(MAKECMDGOALS)),)
$(TIDIED): | test-unit $(FUZZERS)
endif

$(TIDIED): tidy/%:
	@echo "clang-tidy $*" && nice clang-tidy --quiet $* -- $(C_DIALECT) -fno-caret-diagnostics

format:
	@clang-format -i $(FORMATTED)
	@$(PYTHON) -m ruff format --quiet .
