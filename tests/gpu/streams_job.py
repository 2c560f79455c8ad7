"""A padded product and a split sum keep their bits on any stream, in any graph, and after both.

Prints how many products it made, so that the test can see that Shunt substituted every one.
"""

from concurrent.futures import ThreadPoolExecutor

import torch

torch.manual_seed(0)
g = torch.randn(4096, 50257, device="cuda", dtype=torch.bfloat16)
ts = torch.randn(4, 4096, 768, device="cuda", dtype=torch.bfloat16)
xs = torch.randn(4, 65536, 256, device="cuda", dtype=torch.bfloat16)
streams = [torch.cuda.Stream() for _ in range(16)]
made = []


def work(index):
    made.append(index)
    return g.T @ ts[index % 4], xs[index % 4].sum(0)


expected = [work(index) for index in range(4)]
torch.cuda.synchronize()


def check(results):
    torch.cuda.synchronize()
    for index, result in enumerate(results):
        assert all(map(torch.equal, result, expected[index % 4])), index
        for tensor in result:
            tensor.zero_()
    torch.cuda.synchronize()


def on_stream(index, action=work):
    with torch.cuda.stream(streams[index]):
        return action(index)


def capture(action):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        return graph, action()


def in_branches():
    origin = torch.cuda.current_stream()
    for stream in streams[:4]:
        stream.wait_stream(origin)
    results = [on_stream(index) for index in range(4)]
    for stream in streams[:4]:
        origin.wait_stream(stream)
    return results


def at_once():
    for _ in range(3):
        check([on_stream(index) for index in range(4)])
        with ThreadPoolExecutor(4) as pool:
            check(list(pool.map(on_stream, range(8))))
    check([on_stream(index) for index in range(16)])


def in_graphs():
    graphs, results = zip(*(capture(lambda i=i: work(i)) for i in range(8)), strict=True)
    for _ in range(3):
        for index in range(8):
            on_stream(index, lambda i: graphs[i].replay())
        check([*results, *(on_stream(index) for index in range(8, 12))])
    graph, results = capture(in_branches)
    for _ in range(3):
        graph.replay()
        check(results)


at_once()
in_graphs()
check([work(index) for index in range(4)])
print(len(made))
