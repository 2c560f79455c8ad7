"""The matmuls that are recorded. None may need a kernel of PyTorch's own.

Each has a misaligned, a shared or a skinny operand, so that a rule can take it.
The numbers are small integers, so that every type holds the results exactly.
"""

from functools import partial

import torch
import torch.nn.functional as F

BACKEND = torch.backends.cuda.matmul
# The type, and the settings under which it is multiplied.
PRECISIONS = {
    "bf16": (torch.bfloat16, {}),
    "bf16 strict": (torch.bfloat16, {"allow_bf16_reduced_precision_reduction": False}),
    "f16": (torch.float16, {}),
    "f32": (torch.float32, {}),
    "tf32": (torch.float32, {"allow_tf32": True}),
    "f64": (torch.float64, {}),
}
CALLS = {
    "mm": lambda t: t(24, 19) @ t(19, 33),
    "mm transposed": lambda t: t(19, 24).T @ t(33, 19).T,
    "addmm in place": lambda t: t(24, 33).addmm_(t(24, 19), t(19, 33), beta=-2, alpha=2),
    "linear": lambda t: F.linear(t(24, 19), t(33, 19), t(33)),
    "linear relu": lambda t: torch._addmm_activation(t(33), t(24, 19), t(33, 19).T),
    "bmm": lambda t: torch.bmm(t(5, 3, 8), t(8, 16).expand(5, 8, 16)),
    "tiny bmm": lambda t: torch.bmm(t(344, 3, 3), t(344, 3, 2)),
    "skinny linear": lambda t: F.linear(t(1024, 4), t(6, 4), t(6)),
    "baddbmm in place": lambda t: t(5, 3, 16).baddbmm_(t(5, 3, 8), t(16, 8).T.expand(5, 8, 16)),
}


def run(call, dtype, settings, device):
    generator = torch.Generator().manual_seed(0)

    def t(*shape):
        return torch.randint(-2, 3, shape, generator=generator).to(dtype).to(device)

    before = {name: getattr(BACKEND, name) for name in settings}
    for name, value in settings.items():
        setattr(BACKEND, name, value)
    result = call(t)
    for name, value in before.items():
        setattr(BACKEND, name, value)
    return result


CASES = {
    f"{name}, {precision}": partial(run, call, *PRECISIONS[precision])
    for precision in PRECISIONS
    for name, call in CALLS.items()
}
