# The targets in SETUP_GOALS first install what is missing, and say what that is: system packages
# through apt, and the rest under build/. Other targets install nothing.
SETUP_GOALS := setup test test-unit test-preload test-fuzz lint lint-% format demo fuzz wheel refit
BUILD_PACKAGES := gcc libc6-dev binutils libjson-c-dev uthash-dev libffi-dev libelf-dev zlib1g-dev \
	libzstd-dev
APT_PACKAGES := $(BUILD_PACKAGES) g++ python3 python3-venv libcmocka-dev strace clang clang-format \
	clang-tidy libclang-rt-dev
PYTHON_PACKAGES := pytest==8.4.2 pytest-xdist==3.8.0 numpy ruff==0.14.0 mypy==1.18.2 uv==0.13.15
CUDA_PACKAGES := nvidia-cuda-nvcc==13.0.88 nvidia-cuda-crt==13.0.88 nvidia-nvvm==13.0.88 \
	nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85 nvidia-cublas==13.1.0.3 \
	nvidia-cuda-cupti==13.0.85

VENV := $(BUILD)/venv
PIP_INSTALL := $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check
WHEEL_NVCC := $(BUILD)/cuda/nvidia/cu13/bin/nvcc
NVCC ?= $(or $(shell command -v nvcc),$(wildcard /usr/local/cuda/bin/nvcc),$(WHEEL_NVCC))
NVCC := $(NVCC)
CUDA_INCLUDE ?= $(abspath $(dir $(or $(realpath $(NVCC)),$(NVCC)))../include)
export CUDA_INCLUDE

ifneq ($(filter $(SETUP_GOALS),$(MAKECMDGOALS)),)
PYTHON := $(VENV)/bin/python
# make brings an included file up to date before it does anything else.
include $(BUILD)/setup.done
endif

# The compilers wait for this file, so that a machine that lacks something is told what to run.
TOOLS_FOUND := $(BUILD)/tools.found
$(TOOLS_FOUND):
	@CC="$(CC)" NVCC="$(NVCC)" CFLAGS="$(INCLUDES) $(CFLAGS)" tools/check-tools $(BUILD_PACKAGES)
	@mkdir -p $(@D) && touch $@

$(BUILD)/setup.done: tools/setup.mk $(if $(wildcard $(NVCC)),,$(WHEEL_NVCC)) | $(VENV)/bin/pip
	@tools/install-packages $(APT_PACKAGES)
	@echo "set-up: installing into $(VENV): $(PYTHON_PACKAGES)"
	@$(PIP_INSTALL) $(PYTHON_PACKAGES)
	@touch $@

$(VENV)/bin/pip:
	@tools/install-packages $(APT_PACKAGES)
	@python3 -m venv $(VENV)

$(WHEEL_NVCC): | $(VENV)/bin/pip
	@echo "set-up: there is no nvcc; installing into $(BUILD)/cuda: $(CUDA_PACKAGES)"
	@$(PIP_INSTALL) --upgrade --target $(BUILD)/cuda $(CUDA_PACKAGES)

.PHONY: setup check-packages
setup:
	@echo "set-up: done, with $(NVCC)"

# The wheel's build only checks, because pip hides its output and would hide a password prompt too.
check-packages:
	@tools/install-packages --check $(BUILD_PACKAGES)
