"""Arithmetic on a column and a row, which Shunt substitutes, against the same on whole tensors,
which goes to PyTorch's vectorised kernel. Prints how many substitutions that should make."""

from functools import partial

import torch

FUNCTIONS = [torch.div, torch.mul, partial(torch.add, alpha=0.37)]
CHUNK = 2048


def compare(column, row, bits):
    whole = [x.contiguous() for x in torch.broadcast_tensors(column[:, None], row)]
    for function in FUNCTIONS:
        substituted, stock = function(column[:, None], row), function(*whole)
        assert torch.equal(substituted.view(bits), stock.view(bits)), (function, row.dtype)
    return len(FUNCTIONS)


def floats(count):
    """Sorted, so that whole vectors lie on either side of any exponent that changes the path."""
    bits = torch.randint(-(2**31), 2**31, (count,), device="cuda").sort().values
    bits[::7] |= 0x7FFFFF  # the hardest fraction to take a reciprocal of
    return bits.int().view(torch.float32)


if __name__ == "__main__":
    torch.manual_seed(0)
    calls = 0
    for dtype in torch.bfloat16, torch.float16:
        every = torch.arange(2**16, device="cuda").short().view(dtype)
        calls += sum(compare(part, every, torch.int16) for part in every.split(CHUNK))
    calls += sum(compare(floats(CHUNK), floats(2**15), torch.int32) for _ in range(16))
    print(calls)
