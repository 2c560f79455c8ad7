"""Fails on an include that points upward. Give it the source files to check."""

import re
import sys
from pathlib import Path

# From the top down. A file belongs to the longest prefix that it has. It may include what has the
# same prefix, and what stands on a later line.
LAYERS = """
cli/
hooks/cuda/ hooks/cublas/ hooks/cann/ hooks/ttnn/
hooks/aten/
hooks/launch/
hooks/
dispatch/cublas/ dispatch/cann/ dispatch/ttnn/
dispatch/cuda/step_timer
dispatch/queue/
dispatch/window/
dispatch/cuda/backend
dispatch/cuda/check/
dispatch/cuda/run/
dispatch/cuda/scratch/
dispatch/cuda/
dispatch/dispatch
dispatch/process/
dispatch/record/
dispatch/check/ dispatch/profile/
dispatch/rollout/
dispatch/settings/
dispatch/
rules/rules rules/estimate
rules/matmul/
rules/map/ rules/reduce/ rules/norm/ rules/index/ rules/conv/ rules/agmm/
rules/chain/
rules/chooser
rules/plan/
rules/op/
rules/device/
rules/tensor/
rules/
kernels/catalog
kernels/map/ kernels/chain/ kernels/norm/ kernels/index/ kernels/conv/ kernels/matmul/
kernels/reduce/ kernels/check/
kernels/common/
shim/
"""
DEPTHS = {prefix: n for n, line in enumerate(LAYERS.splitlines()) for prefix in line.split()}


def layer_of(path: str) -> str:
    return max((prefix for prefix in DEPTHS if path.startswith(prefix)), key=len, default="")


def upward_includes(path: str) -> list[str]:
    own = layer_of(path)
    includes = re.findall(r'#include "(.+/.+)"', Path(path).read_text())
    return [
        f"{path}: includes {included}, which is not below {own}"
        for included in includes
        if own and (other := layer_of(included)) != own and DEPTHS.get(other, -1) <= DEPTHS[own]
    ]


if __name__ == "__main__":
    faults = [fault for path in sys.argv[1:] for fault in upward_includes(path)]
    sys.exit("\n".join(faults) or None)
