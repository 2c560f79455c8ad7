"""Seeded random programs over one buffer of integers: queue_programs.py EXTENSION COUNT

A program wanders between threads and streams, and each of its actions depends on all before it.
"""

import hashlib
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import torch
from queue_support import WORDS, Extension, expect_progress, tell

ACTIONS_IN_A_PROGRAM = 40
# With no spare core, launches are queued only while the GPU has work waiting.
BUSY_CYCLES = int(os.environ.get("BUSY_CYCLES", "4000000"))
extension = Extension(sys.argv[1])
server = subprocess.Popen(
    [sys.executable, "-c", f"import ctypes; ctypes.CDLL({sys.argv[1]!r}).serve_process()"],
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
)


def elementwise(buffer, salt):
    buffer.mul_(3).add_(salt)
    square = buffer.view(64, 64)
    square += square.T.contiguous().roll(salt % 64, 0)


def matmul(buffer, salt):
    """The sums are small integers, which are exact in any order."""
    bits = (buffer.view(64, 64) >> salt % 24 & 1).bfloat16()
    buffer += torch.addmm(bits[0], bits, bits).int().flatten() + (bits @ bits.T).int().flatten()


def backward(buffer, salt):
    """Autograd's thread uses the stream of this one, with no event between them."""
    weight = (buffer & 255).float().requires_grad_()
    extension.burst(buffer, salt)
    (weight * (buffer & 15)).sum().backward()
    buffer += weight.grad.int()


def pinned_copy(buffer, salt):
    extension.burst(buffer, salt)
    host = buffer.to("cpu", non_blocking=True)
    torch.cuda.current_stream().record_event().synchronize()
    extension.burst(buffer, salt)
    buffer += host.mul_(5).to("cuda", non_blocking=True)


def empty_cache(buffer, salt):
    """The temporary goes back to the driver with no synchronisation before that."""
    temporary = buffer.repeat(1024)
    extension.burst(temporary, salt)
    buffer += temporary[:WORDS]
    del temporary
    torch.cuda.empty_cache()


def capture_and_replay(buffer, salt):
    graph = torch.cuda.CUDAGraph()
    extension.burst(buffer, salt)
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        extension.static_runtime(buffer, salt)
        buffer.mul_(5).add_(1)
        graph.capture_end()
    for _ in range(3):
        extension.burst(buffer, salt)
        graph.replay()


def other_process(buffer, salt):
    extension.through_process(buffer, salt, server.stdin.fileno(), server.stdout.fileno())


def fork(buffer, salt):
    extension.burst(buffer, salt)
    if not (child := os.fork()):
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def pause(buffer, salt):
    """The launcher is falling asleep, or has just done so, when the next action begins."""
    time.sleep(salt % 3000 / 1e6)


IN_EXTENSION = """burst static_runtime linked_driver driver_entry_point packed_parameters
    cooperative_launch per_thread_stream passing_stream pageable_memory pinned_memory host_callback
    managed_memory pooled_memory module_unload second_context"""
ACTIONS = {name: getattr(extension, name) for name in IN_EXTENSION.split()}
ACTIONS |= {f.__name__: f for f in (elementwise, matmul, backward, pinned_copy, empty_cache)}
ACTIONS |= {f.__name__: f for f in (capture_and_replay, other_process, fork, pause)}
# Other threads' calls would break a capture, and there is one second context and one other process.
ONE_AT_A_TIME = {"capture_and_replay", "second_context", "other_process", "fork"}


def hand_over(draw, old, new):
    """Orders two streams in one of the ways that a job can."""
    way = draw.randrange(4)
    if way == 0:
        new.wait_stream(old)
    elif way == 1:
        old.synchronize()
    elif way == 2:
        torch.cuda.synchronize()
    else:
        event = old.record_event()
        while not event.query():
            time.sleep(1e-4)


def act(name, buffer, stream, salt):
    with torch.cuda.stream(stream):
        extension.launch_many(buffer, 1)  # A new thread has no context until this.
        ACTIONS[name](buffer, salt)
        torch.cuda._sleep(BUSY_CYCLES)
        extension.burst(buffer, salt)


def run_program(seed, names):
    draw = random.Random(seed)
    threads = [ThreadPoolExecutor(1) for _ in range(3)]
    streams = [torch.cuda.default_stream(), torch.cuda.Stream(), torch.cuda.Stream(priority=-1)]
    thread, stream = threads[0], streams[0]
    buffer = torch.full((WORDS,), seed, dtype=torch.int32, device="cuda")
    chosen = draw.choices(names, k=ACTIONS_IN_A_PROGRAM)
    for name in chosen:
        if draw.random() < 0.3:
            thread = draw.choice(threads)
        if draw.random() < 0.3:
            old, stream = stream, draw.choice(streams)
            hand_over(draw, old, stream)
        thread.submit(act, name, buffer, stream, draw.randrange(1 << 20)).result()
    stream.synchronize()
    return {
        "digest": hashlib.sha1(buffer.cpu().numpy()).hexdigest(),
        "actions": sorted(set(chosen)),
    }


def main():
    count = int(sys.argv[2])
    for name in ACTIONS:  # If an action is wrong by itself, this says which.
        expect_progress()
        buffer = torch.ones(WORDS, dtype=torch.int32, device="cuda")
        for salt in range(3):
            act(name, buffer, torch.cuda.default_stream(), salt)
        tell(name, hashlib.sha1(buffer.cpu().numpy()).hexdigest())
    tell("actions", list(ACTIONS))
    expect_progress()
    tell("alone", [run_program(seed, list(ACTIONS)) for seed in range(count)])
    expect_progress()
    names = [name for name in ACTIONS if name not in ONE_AT_A_TIME]
    with ThreadPoolExecutor(3) as pool:
        tell("together", list(pool.map(lambda seed: run_program(seed, names), range(count))))
    server.communicate()
    assert server.returncode == 0
    torch.cuda._sleep(50 * BUSY_CYCLES)
    extension.launch_many(buffer, 5000)  # The job exits with these still queued.


main()
