"""Records what a real PyTorch launches to index, for a depthwise convolution, and for a softmax
across an axis, with no GPU.

    unzip -d DIR torch-X.whl
    python tests/record/record_slow_kernels.py DIR

It works as record.py does. tests/preload/test_slow_kernels.py replays the file. The operands are
small whole numbers, so sums are exact in any order.
"""

import ctypes
import re
import sys
from dataclasses import dataclass
from functools import partial

from arena import ARENA
from record import HERE, Recorder, run_inside, save

ROWS, COUNT = 11, 40
KERNELS = {
    "index.gather": "scatter_gather_el|index_elementwise|vectorized_gather|indexSelectL|sum_mean",
    "index.add": "scatter_gather_el|indexFuncLarge|indexing_backward|sum_and_scatter",
    "conv.depthwise": "conv_depthwise2d",
    "reduce.softmax": "SpatialSoftMax",
}


class Tensors:
    """Makes the same operands on either device, with no launch. On the CPU they are doubles."""

    def __init__(self, torch, dtype, device, recorder):
        self.torch, self.dtype, self.device, self.recorder = torch, dtype, device, recorder
        self.generator = torch.Generator().manual_seed(0)

    def __call__(self, *shape, scale=1.0):
        values = self.torch.randint(-2, 3, shape, generator=self.generator) * scale
        return values.double() if self.device == "cpu" else values.to(self.dtype).cuda()

    def ids(self, *shape, low=0):
        return self.torch.randint(low, ROWS, shape, generator=self.generator).to(self.device)

    def fill_last_launch(self, arrays):
        """No kernel runs here, so this fills what the last launch's pointers should have held."""
        for index, values in arrays.items() if self.device == "cuda" else ():
            parameter = bytes.fromhex(self.recorder.launches[-1]["parameters"][index])
            data = values.contiguous()
            ctypes.memmove(int.from_bytes(parameter, "little"), data.data_ptr(), data.nbytes)


def index_backward(torch, t, planes, width):
    table, ids, terms = t(planes, ROWS, width), t.ids(COUNT), t(planes, COUNT, width)
    torch.ops.aten._index_put_impl_(table, [None, ids], terms, True, True)
    t.fill_last_launch(dict(enumerate(ids.cpu().sort(stable=True))))
    return [table]


def embedding_backward(torch, t):
    """Each row gets one partial sum. PyTorch takes this way only for over 3,072 indices, and from
    2.11 on only for many rows."""
    rows = torch.arange(310)
    ids, terms, count = rows.repeat(10), t(3100, 4), torch.tensor(len(rows))
    result = torch.ops.aten.embedding_dense_backward(terms, ids.to(t.device), len(rows), 3, False)
    partials = torch.zeros(len(rows), 4).index_add(0, ids, terms.cpu().float())
    order = ids.sort().values
    t.fill_last_launch({0: order, 3: 10 * rows, 4: count, 5: partials, 6: rows, 7: count})
    return [result]


def bags(torch, t, mode):
    table, ids, starts = t(ROWS, 8), t.ids(COUNT), torch.tensor([0, 8, 8, 24]).to(t.device)
    weights = None if mode else t(COUNT)
    results = torch.embedding_bag(table, ids, starts, False, mode, False, weights)
    if t.device == "cuda":
        return results[:3]
    sizes = starts.diff(append=torch.tensor([COUNT]))
    return results[0], torch.arange(4).repeat_interleave(sizes), sizes


def depthwise(torch, t, wanted, taps, multiplier=1, **steps):
    x, weight, bias = t(2, 2, 6, 9), t(2 * multiplier, 1, *taps), t(2 * multiplier)
    y = torch.nn.functional.conv2d(x, weight, bias, groups=2, **steps)
    if wanted is None:
        return [y]
    if t.device == "cuda":
        t.recorder.launches.clear()
    sizes = steps.get("stride", (1, 1)), steps["padding"], steps.get("dilation", (1, 1))
    mask = [wanted == 0, wanted == 1, False]
    settings = None, *sizes, False, (0, 0), 2, mask
    return [torch.ops.aten.convolution_backward(t(*y.shape), x, weight, *settings)[wanted]]


def softmax_backward(torch, t):
    """PyTorch first multiplies the gradient by the output, into a tensor of its own."""
    gradient, y = t(2, 5, 8), t(2, 5, 8, scale=0.25)
    result = torch.ops.aten._softmax_backward_data(gradient, y, 1, y.dtype)
    t.fill_last_launch({2: gradient.cpu() * y.cpu()})
    return [result]


CALLS = {
    "index.gather": {
        "index_select": lambda _, t: [t(ROWS, 3).index_select(0, t.ids(COUNT))],
        "index_select, aligned": lambda _, t: [t(ROWS, 1024).index_select(0, t.ids(17))],
        "index": lambda _, t: [t(2, ROWS, 6)[:, t.ids(COUNT, low=-ROWS)]],
        "gather": lambda _, t: [t(5, ROWS).gather(1, t.ids(5, 7))],
        "weighted bags": partial(bags, mode=0),
        "means of bags": partial(bags, mode=1),
    },
    "index.add": {
        "index_add": lambda _, t: [t(ROWS, 6).index_add_(0, t.ids(COUNT), t(COUNT, 6), alpha=2)],
        "scatter_add": lambda _, t: [t(5, ROWS).scatter_add_(1, t.ids(5, 7), t(5, 7))],
        "sorted elements": partial(index_backward, planes=3, width=1),
        "sorted short rows": partial(index_backward, planes=1, width=8),
        "sorted long rows": partial(index_backward, planes=2, width=40),
        "embedding's gradient": embedding_backward,
    },
    "conv.depthwise": {
        f"{name}, {pass_name}": partial(depthwise, wanted=wanted, **settings)
        for pass_name, wanted in (("forward", None), ("input", 0), ("weight", 1))
        for name, settings in {
            "3x3": {"taps": (3, 3), "padding": (1, 1)},
            "5x5 by 2": {"taps": (5, 5), "padding": (2, 2), "stride": (2, 2)},
            "uneven": {"taps": (2, 3), "padding": (1, 2), "stride": (1, 2), "dilation": (2, 1)}
            | {"multiplier": 2},
        }.items()
    },
    "reduce.softmax": {
        "softmax": lambda _, t: [t(2, 5, 8).softmax(1)],
        "log-softmax": lambda _, t: [t(2, 70, 3).log_softmax(1)],
        "softmax backward": softmax_backward,
        "log-softmax backward": lambda torch, t: [
            torch.ops.aten._log_softmax_backward_data(t(2, 5, 8), y := t(2, 5, 8), 1, y.dtype)
        ],
    },
}


@dataclass
class Case:
    family: str
    call: object
    dtype: object
    tolerance: float
    recorder: Recorder

    def run(self, device):
        import torch

        return self.call(torch, Tensors(torch, self.dtype, device, self.recorder))


def record_all():
    recorder, cases = Recorder(), {}
    import torch

    torch.backends.cudnn.enabled = False
    recorder.next_free.value = ARENA
    for rule, calls in CALLS.items():
        for name, call in calls.items():
            for dtype, tolerance in (torch.float32, 1e-6), (torch.bfloat16, 1e-2):
                case = recorder.record(Case(rule, call, dtype, tolerance, recorder))
                own = [it for it in case["launches"] if re.search(KERNELS[rule], it["name"])]
                cases[f"{name}, {dtype}"] = case | {"launches": own}
    save(HERE / "slow_kernels", cases)


if __name__ == "__main__":
    sys.exit(run_inside(record_all, __doc__))
