"""Device time of short calls, with cold caches, and of the device copy that is their limit."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from statistics import median

import torch

CALLS = 20
ROUNDS = 5
HEAD_START_CYCLES = 3_000_000


def sets_for(bytes_moved: int) -> int:
    """How many sets of operands to rotate through, so that none is still in L2 at its turn."""
    l2_bytes = torch.cuda.get_device_properties().L2_cache_size
    return min(max(4 * l2_bytes // bytes_moved + 1, 2), CALLS)


def run_apart(calls: Iterable[Callable[[], object]]) -> None:
    """Ends Shunt's window after each call. Otherwise repeats would fuse, and a call whose result
    a later one overwrites would not run at all."""
    stream = torch.cuda.current_stream()
    for call in calls:
        call()
        stream.query()


def device_us(calls: Sequence[Callable[[], object]], head_start: int = HEAD_START_CYCLES) -> float:
    """Median microseconds a call. The GPU is held back until the host has queued them all."""
    times = []
    for _ in range(1 + ROUNDS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(head_start)
        calls[-1]()
        start.record()
        run_apart(calls[index % len(calls)] for index in range(CALLS))
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1000 / CALLS)
    return median(times[1:])


def kernel_ms(call: Callable[[], object]) -> dict[str, float]:
    """Time in each kernel of one call. Use it last: a profiled process launches more slowly."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        call()
        torch.cuda.synchronize()
    rows = profile.key_averages()
    return {row.key: row.device_time_total / 1000 for row in rows if row.device_time_total}


@cache
def copy_us(bytes_moved: int) -> float:
    """A copy that reads and writes this much in all: the faster of memcpy and a vector kernel."""
    pairs = torch.randn(sets_for(bytes_moved), 2, -(-bytes_moved // 1024) * 128, device="cuda")
    memcpy = device_us([partial(to.copy_, source) for to, source in pairs])
    kernel = device_us([partial(torch.neg, source, out=to) for to, source in pairs])
    return min(memcpy, kernel)
