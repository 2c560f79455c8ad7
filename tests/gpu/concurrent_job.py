"""Transposes on side streams, from threads, in graphs and beside forked data loaders.

Prints how many it made, so that the test can see that Shunt substituted every one.
"""

from concurrent.futures import ThreadPoolExecutor

import torch

made = []


def transposed(x):
    made.append(x.shape)
    return x.T.contiguous()


def check(result, source):
    assert torch.equal(result.cpu(), source.T)


def on_a_side_stream(index):
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        for repeat in range(10):
            source = torch.randn(700 + index, 500 + repeat)
            late, x = source.cuda(), torch.zeros(source.shape, device="cuda")
            # A substitute on any other stream would read the zeros.
            torch.cuda._sleep(2_000_000)
            x.copy_(late)
            check(transposed(x), source)


def in_a_graph(mode, rows):
    x = torch.zeros(rows, 640, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode=mode):
        result = transposed(x)  # a shape that is first seen here
    for _ in range(3):
        source = torch.randn(x.shape)
        x.copy_(source)
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda.synchronize()
            graph.replay()
            check(result, source)


def with_forked_loaders():
    data = torch.randn(16, 600, 700)
    options = {"num_workers": 2, "multiprocessing_context": "fork", "pin_memory": True}
    for _ in range(2):
        for source in torch.utils.data.DataLoader(data, batch_size=None, **options):
            check(transposed(source.cuda()), source)


if __name__ == "__main__":
    torch.set_num_threads(1)
    on_a_side_stream(0)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(on_a_side_stream, range(16)))
    for rows, mode in enumerate(["global", "thread_local", "relaxed"], 900):
        in_a_graph(mode, rows)
    with_forked_loaders()
    print(len(made))
