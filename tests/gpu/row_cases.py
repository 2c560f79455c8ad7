"""Runs chains with sums, norms, softmaxes, dropouts and concatenations, with their gradients, and
prints digests of the results.

    python row_cases.py [WIDTH...]
"""

import json
import sys

import torch
import torch.nn.functional as F

F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
REPEATS = 4  # A kernel's first launch is not queued, and its next is a trial.
# These reach each of PyTorch's ways to add up a row, and the longest row that a block takes.
WIDTHS = [2, 3, 6, 24, 49, 64, 96, 128, 132, 197, 384, 512, 768, 1152, 1539, 2048, 5120, 8192]
WIDTHS += [12288]


def written_out_rms_norm(x, y, weight, _):
    hidden = (x + y).float()
    return weight * (hidden * (hidden.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype)


def written_out_layer_norm(x, y, weight, bias):
    centred = x - x.mean(-1, keepdim=True)
    return centred / (centred.square().mean(-1, keepdim=True) + 1e-3).sqrt() * weight + bias + y


def residual_block(x, y, weight, bias):
    """As under autocast, the norm is in f32 and what follows it is not."""
    hidden = x.float() + y
    normed = F.layer_norm(hidden, weight.shape, weight.float(), bias.float()).to(x.dtype)
    return hidden + normed


def masked_attention(x, y, *_):
    """Some rows are wholly masked."""
    masked = (x * 4).masked_fill((y > 1) | (y[:, :1] > 1.5), -torch.inf)
    return F.dropout(masked.softmax(-1, dtype=F32), 0.1).to(x.dtype) * 2


def rotary_by_halves(x, _, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos.float() + torch.cat([-second, first], -1) * sin.float()


def rotary_interleaved(x, _, cos, sin):
    pairs = x[:, : x.shape[1] // 2 * 2]
    turned = torch.stack([-pairs[:, 1::2], pairs[:, ::2]], -1).flatten(1)
    return pairs * cos[: pairs.shape[1]] + turned * sin[: pairs.shape[1]]


def batch_normed(x, y, channels_last):
    """It uses the running statistics, since Shunt's own differ from stock's in their last bits."""
    planes = x[: len(x) // 4 * 4].unflatten(0, (-1, 4))
    images = x[None, None].permute(0, 3, 1, 2) if channels_last else planes
    weight, bias, variance = (y.flatten()[i : i + images.shape[1]].detach() for i in range(3))
    with torch.backends.cudnn.flags(enabled=False), torch.no_grad():
        normed = F.batch_norm(images, bias, variance.abs(), weight, bias).add_(images).relu_()
    return normed * images


def add_permute_sum(x, y, *_):
    rows = len(x) // 32 * 32 or 16
    return (x + y)[:rows].unflatten(0, (-1, min(rows, 32))).permute(2, 0, 1).sum(-1)


def alone(function):
    def program(x, *_):
        result = function(x)
        torch.cuda.current_stream().query()  # This ends Shunt's window.
        return result

    return program


# Each takes two matrices and two rows.
PROGRAMS = {
    "written-out RMS norm": written_out_rms_norm,
    "written-out layer norm": written_out_layer_norm,
    "dot products": lambda x, y, *_: (x * y).sum(-1, dtype=F32) * 2,
    "layer norm": lambda x, y, w, b: F.layer_norm(x + y, w.shape, w, b) * y,
    "layer norm far from zero": lambda x, y, w, _: F.layer_norm(x + 100, w.shape, w) * y,
    "layer norm in a residual block": residual_block,
    "RMS norm in a residual block": lambda x, _, w, __: x + F.rms_norm(x, w.shape, w),
    "modulated layer norm": lambda x, y, w, b: F.layer_norm(x + y, w.shape) * (1 + w) + b,
    "RMS norm": lambda x, y, w, _: F.rms_norm(x + y, w.shape, w) * y,
    "plain RMS norm": lambda x, y, w, _: F.rms_norm(x + y, w.shape) * y,
    "lone mean": alone(lambda x: x.mean(-1)),
    "lone softmax": alone(lambda x: x.softmax(-1)),
    "lone log-softmax": alone(lambda x: x.log_softmax(-1)),
    "lone RMS norm": lambda x, _, w, __: F.rms_norm(x, w.shape, w),
    "add, permute, sum": add_permute_sum,
    "column mean": lambda x, y, *_: (x * y).mean(0),
    "roll": lambda x, y, *_: x.roll(4, 1) * y + y.roll(-1, 0),
    "batch norm": lambda x, y, *_: batch_normed(x, y, channels_last=False),
    "batch norm, channels last": lambda x, y, *_: batch_normed(x, y, channels_last=True),
    "group norm": lambda x, y, w, b: F.silu(F.group_norm(x.T[None], 1, w, b)),
    "softmax": lambda x, y, *_: (x * 30 + y).softmax(-1) * y,
    "log-softmax": lambda x, y, *_: (x + y).log_softmax(-1) * y,
    "masked attention": masked_attention,
    "dropout": lambda x, y, *_: F.dropout(x * 2, 0.3) + y,
    "dropout before a transpose": lambda x, *_: F.dropout(x * 2, 0.5).T.contiguous(),
    "rotary by halves": rotary_by_halves,
    "rotary interleaved": rotary_interleaved,
    "stacked": lambda x, y, *_: torch.stack([x, y, x * y]).transpose(0, 1).contiguous(),
}


def digest(tensors):
    words = torch.cat([x.detach().flatten().view(torch.uint8) for x in tensors if x is not None])
    return (words.long() * torch.arange(1, len(words) + 1, device="cuda") % 1000003).sum()


def run(program, dtype, rows, columns):
    """Returns a digest of each repeat, and how far each has moved the generator."""
    torch.manual_seed(columns)
    shapes = [(rows, columns)] * 2 + [(columns,)] * 2
    inputs = [torch.randn(shape, device="cuda").to(dtype).requires_grad_() for shape in shapes]
    digests = []
    for _ in range(REPEATS):
        result = program(*inputs)
        gradients = torch.autograd.grad(result, inputs, result.detach() + 1, allow_unused=True)
        digests.append(digest([result, *gradients]).item())  # A verdict has then arrived.
    return [*digests, torch.cuda.default_generators[0].get_offset()]


def cases(few):
    for name in PROGRAMS:
        for place, columns in enumerate(few or WIDTHS):
            narrow = F16 if place % 3 == 2 else BF16
            for dtype in [(F32, narrow)[place % 2]] if few else [F32, narrow]:
                yield name, dtype, 19 if few else 37 + 20000 // columns, columns
    yield "layer norm in a residual block", BF16, 300, 256  # Its gradients' kernel needs 64 rows.
    # With these that kernel uses a buffer a second time, and a shadow check cuts it into parts.
    if 2048 in (few or WIDTHS):
        yield "layer norm in a residual block", BF16, 1030, 2048
    # In these each of the threads of PyTorch's dropout takes several vectors.
    for dtype in [] if few else [F32, BF16]:
        yield "dropout", dtype, 7001, 768
        yield "masked attention", dtype, 9001, 512
        # These have threads with many quads, and sums over columns in several blocks.
        for name in "written-out RMS norm", "layer norm", "softmax", "column mean":
            yield name, dtype, 4099, 768
        # In these each block of the kernel for a norm's gradients takes several rounds.
        for rows, columns in (20011, 128), (9001, 768), (1501, 2048), (1203, 4096):
            yield "layer norm in a residual block", dtype, rows, columns
            yield "RMS norm in a residual block", dtype, rows, columns
        for heads in 7, 12:
            yield "add, permute, sum", dtype, 65536, heads


if __name__ == "__main__":
    all_cases = cases(few=[*map(int, sys.argv[1:])])
    print(json.dumps({str(case): run(PROGRAMS[case[0]], *case[1:]) for case in all_cases}))
