"""Ops whose masks do not vary until their last call. It prints whether each result is right."""

import json

import torch

ROWS, COLUMNS, CALLS = 1000, 1536, 8


def work(x, rows, elements):
    """Between them, these take PyTorch's strided, vectorised and unrolled kernels."""
    yield (2 * x).bfloat16().masked_fill_(rows, 5)
    yield (2 * x).masked_fill_(elements, -3)
    yield torch.where(rows, x, x.flip(0)) * 2
    yield (x * elements.logical_not()).half()


def main():
    x = torch.randn(ROWS, COLUMNS)
    answers = []
    for share in [0] * CALLS + [0.5]:
        operands = x, torch.rand(ROWS, 1) < share, torch.rand(ROWS, COLUMNS) < share
        found = work(*(operand.cuda() for operand in operands))
        answers += [torch.equal(a.cpu(), b) for a, b in zip(found, work(*operands), strict=True)]
    print(json.dumps({"right": answers}))


if __name__ == "__main__":
    main()
