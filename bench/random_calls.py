"""Runs and times the ops of random_draw.py, a few milliseconds each, with cold caches."""

import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from arms import serve
from random_views import MAX_SPAN_BYTES, Op, View
from slow_calls import SLOW_FUNCTIONS, draw_ids
from timing import copy_us, run_apart
from torch import Tensor

aten = torch.ops.aten
POOL_BYTES = 4 * MAX_SPAN_BYTES
ROUND_BYTES = 256 << 20  # a round makes as many calls as move this much,
LEAST_CALLS, MOST_CALLS = 3, 12  # within these limits
HEAD_START_CYCLES = 30_000  # for each call


def layer_norm_backward(gradient: Tensor, x: Tensor, *rest: Tensor, mask: list[bool]) -> object:
    return aten.native_layer_norm_backward(gradient, x, x.shape[-1:], *rest, mask)


def rms_norm_backward(gradient: Tensor, x: Tensor, *rest: Tensor, mask: list[bool]) -> object:
    return aten._fused_rms_norm_backward(gradient, x, x.shape[-1:], *rest, mask)


def bmm(a: Tensor, b: Tensor, tf32: bool, out: Tensor | None = None) -> Tensor:
    torch.backends.cuda.matmul.allow_tf32 = tf32
    return torch.bmm(a, b, out=out)


# Any other name is a function of torch.
FUNCTIONS: dict[str, Callable[..., object]] = {
    "copy": lambda x, out: out.copy_(x),
    "scale": partial(torch.mul, other=0.75),
    "add_": lambda x, out: out.add_(x),
    "mul_": lambda x, out: out.mul_(x),
    "layer_norm": lambda x, *parameters: torch.layer_norm(x, x.shape[-1:], *parameters),
    "rms_norm": lambda x, weight: torch.rms_norm(x, x.shape[-1:], weight),
    "layer_norm_backward": layer_norm_backward,
    "rms_norm_backward": rms_norm_backward,
    "log_softmax": partial(torch.log_softmax, dim=-1),
    "log_softmax_backward": lambda grad, y: aten._log_softmax_backward_data(grad, y, -1, y.dtype),
    "cat": lambda *pieces, dim: torch.cat(pieces, dim),
    "stack": lambda *pieces, dim: torch.stack(pieces, dim),
    "bmm": bmm,
    **SLOW_FUNCTIONS,
}


class Pool:
    """A filled buffer. Each view lies after the last one, so that none is in L2 at its turn."""

    def __init__(self, random_bits: int, set_bits: int) -> None:
        self.bytes = torch.empty(POOL_BYTES, dtype=torch.uint8, device="cuda")
        self.bytes.random_(0, 256).bitwise_and_(random_bits).bitwise_or_(set_bits)
        self.next = 0

    def take(self, view: View) -> Tensor:
        start = self.next if self.next + view.span_bytes <= POOL_BYTES else 0
        self.next = (start + view.span_bytes + 511) // 512 * 512
        typed = self.bytes.view(getattr(torch, view.dtype))
        return typed.as_strided(view.shape, view.strides, start // typed.itemsize + view.offset)


class Bench:
    def __init__(self) -> None:
        # These bytes make a normal number between -2 and 2 in every floating-point type. Without
        # both signs, long sums would be too alike to end a kernel's probation.
        self.numbers, self.results, self.masks = Pool(0x87, 0x38), Pool(0x87, 0x38), Pool(1, 0)
        self.rounds: list[list[Callable[[], object]]] = []
        # Shunt's debug log says which op it saw in each call. Python keeps the real standard error.
        sys.stderr = sys.stdout
        self.log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.log_read = 0
        os.dup2(self.log.fileno(), 2)

    def bind(self, op: Op) -> Callable[[], object]:
        inputs = [(self.masks if v.dtype == "bool" else self.numbers).take(v) for v in op.inputs]
        options = op.options | ({"out": self.results.take(op.out)} if op.out else {})
        if "ids" in options:
            view = op.inputs[0]
            ids = draw_ids(*options.pop("ids"), view.span_bytes // 8)
            inputs[0] = ids.as_strided(view.shape, view.strides)
            # An add must not write to the pool, whose bytes other ops read as other types.
            inputs[1] = inputs[1].clone() if len(inputs) > 2 else inputs[1]
        if "dtype" in options:
            options["dtype"] = getattr(torch, options["dtype"])
        function = FUNCTIONS.get(op.function) or getattr(torch, op.function)
        return partial(function, *inputs, **options)

    def new_log_text(self) -> str:
        self.log.seek(self.log_read)
        text = self.log.read()
        self.log_read = self.log.tell()
        return text

    def prepare(self, ops: list[Any]) -> list[str]:
        """Binds each op to its operands and warms it up. Gives what Shunt logged for each."""
        self.rounds = []
        logged = []
        for function, inputs, out, options in ops:
            op = Op(function, [View(*view) for view in inputs], out and View(*out), options)
            wanted = ROUND_BYTES // sum(view.span_bytes for view in op.views)
            calls = [self.bind(op) for _ in range(1 + min(max(wanted, LEAST_CALLS), MOST_CALLS))]
            calls[0]()
            torch.cuda.synchronize()  # The launcher logs an op only when it issues it.
            self.rounds.append(calls)
            logged.append(self.new_log_text())
        return logged

    def time_copies(self, sizes: list[int]) -> list[float]:
        return [copy_us(size) for size in sizes]

    def time(self, indices: list[int]) -> list[float]:
        """Microseconds a call, for each of these prepared ops."""
        rounds = [self.rounds[index] for index in indices]
        events = [queue_round(calls) for calls in rounds]
        torch.cuda.synchronize()
        pairs = zip(events, rounds, strict=True)
        return [start.elapsed_time(end) * 1000 / (len(calls) - 1) for (start, end), calls in pairs]


def queue_round(calls: list[Callable[[], object]]) -> tuple[Any, Any]:
    """Events around all calls but the first. The GPU is held back until all have been queued, and
    the round is queued again if it was not, so the host's pace never counts."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for attempt in range(8):
        torch.cuda._sleep(HEAD_START_CYCLES * len(calls) << attempt)
        calls[0]()
        start.record()
        run_apart(calls[1:])
        end.record()
        if not start.query():
            break
    return start, end


def main() -> None:
    bench = None

    def handle(method: str, argument: Any) -> Any:
        nonlocal bench
        if method == "card":
            bench = Bench()
            return torch.cuda.get_device_name()
        return getattr(bench, method)(argument)

    serve(handle)


if __name__ == "__main__":
    main()
