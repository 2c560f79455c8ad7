"""One call for each rule, under Shunt. `shunt doctor` holds this text and reads the verdicts."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

# conda keeps the library outside the package, where the environment's own Python finds both.
if Path(sys.argv[1]).absolute().parents[1].joinpath("version.py").exists():
    sys.path.insert(0, str(Path(sys.argv[1]).absolute().parents[2]))
import torch
from torch.nn.functional import batch_norm, conv2d, group_norm, layer_norm

BF16 = torch.bfloat16


def integers(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Sums of these are exact in any order."""
    return torch.randint(-2, 3, shape, device="cuda", dtype=dtype)


def moves(call: Callable[..., torch.Tensor], *inputs: torch.Tensor, tolerance: float = 0) -> bool:
    """The first call is a trial, whose verdict can be late on a busy GPU."""
    expected = call(*(tensor.cpu() for tensor in inputs))
    return all(call(*inputs).cpu().allclose(expected, tolerance, tolerance) for _ in range(2))


def multiplies(a: torch.Tensor, b: torch.Tensor) -> bool:
    """No rule touches a product of float64 matrices."""
    return torch.equal(a @ b, (a.double() @ b.double()).to(a.dtype))


def fuses(call: Callable[[torch.Tensor], torch.Tensor]) -> bool:
    """A kernel joins chains only after its first calls, and lists wait only on a busy stream."""
    x = integers(1024, 1024)
    expected, results = call(x.cpu()), []
    for _ in range(8):
        torch.cuda._sleep(10**7)
        results.append(call(x).cpu())
    return all(torch.equal(result, expected) for result in results)


def over_lists(x: torch.Tensor) -> torch.Tensor:
    halves = x.chunk(2)
    products = torch._foreach_mul(halves, 3)
    torch._foreach_add_(products, halves)
    return torch.cat(products)


torch.backends.cudnn.enabled = False
torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
torch.manual_seed(0)
tails = [integers(k, 256, dtype=BF16) for k in (4097, 4993, 8451)]
rows = torch.randint(4096, [1 << 18], device="cuda")
terms, taps = integers(1 << 18, 16), integers(64, 1, 3, 3)
verdicts = {
    "permute.rows": moves(lambda x: x.transpose(0, 1).contiguous(), integers(96, 128, 256)),
    "permute.gather": moves(lambda x: x.T.contiguous(), integers(300_000, 12)),
    "permute.trans": moves(lambda x: x.T.contiguous(), integers(2051, 2049)),
    "fuse.map": fuses(lambda x: (x * 3 + x) * x),
    "fuse.rows": fuses(lambda x: x * (x * x).sum(-1, keepdim=True)),
    "fuse.foreach": fuses(over_lists),
    "reduce.tma": moves(lambda x: x.sum(0), integers(65536, 256)),
    "reduce.direct": moves(lambda x: x.sum(0), integers(16384, 128)),
    "reduce.norm": moves(lambda x: layer_norm(x, [96]), integers(65536, 96), tolerance=1e-4),
    "reduce.softmax": moves(lambda x: x.log_softmax(1), integers(512, 50257), tolerance=1e-4),
    "reduce.batch_norm": moves(
        lambda x: batch_norm(x, None, None, training=True), integers(64, 32, 1024), tolerance=1e-4
    ),
    "reduce.group_norm": moves(lambda x: group_norm(x, 8), integers(8, 32, 8192), tolerance=1e-4),
    "index.gather": moves(lambda x, ids: x[ids], integers(4096, 16), rows),
    "index.add": moves(lambda x, ids, y: x.index_add(0, ids, y), integers(4096, 16), rows, terms),
    "conv.depthwise": moves(
        lambda x, weight: conv2d(x, weight, groups=64), integers(32, 64, 32, 32), taps
    ),
    "matmul.small": multiplies(integers(200_000, 3, 3), integers(200_000, 3, 3)),
    "matmul.fold": multiplies(
        integers(64, 2, 1024, dtype=BF16), integers(1024, 2048, dtype=BF16).expand(64, -1, -1)
    ),
    "matmul.pad": multiplies(integers(4096, 768, dtype=BF16), integers(768, 30001, dtype=BF16)),
    "matmul.tile": multiplies(integers(16064, 384, dtype=BF16), integers(384, 1536, dtype=BF16)),
    "matmul.splitk_tail": all(multiplies(a.T, a) for a in tails),
}
name = f"shunt-{os.environ['SHUNT_RUN_ID']}-verdicts"
Path(os.environ["SHUNT_DIR"], name).write_text(json.dumps(verdicts))
