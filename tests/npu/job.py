"""A torch_npu program that knows nothing of Shunt. Each result must equal the CPU's."""

import ctypes

import torch
import torch_npu  # noqa: F401

CASES = [
    lambda a, b: torch.bmm(a, b.expand(4, 12, 7)),
    lambda a, b: torch.bmm(a[1:3], b.expand(2, 12, 7)),
    lambda a, b: a @ b,
    lambda a, b: a.permute(2, 0, 1).contiguous(),
    lambda a, b: a.sum(1),
]

operands = [torch.randint(-8, 9, shape).float() for shape in [(4, 300, 12), (12, 7)]]
on_device = [operand.npu() for operand in operands]
results = [case(*on_device) for case in CASES]
for case, result in zip(CASES, results, strict=True):
    assert torch.equal(result.cpu(), case(*operands))
assert ctypes.CDLL("libopapi.so").standin_live_tensors() == 0
