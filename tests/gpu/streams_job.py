"""A padded product and a split sum keep their bits on any stream, in any graph, and after both.

Prints how many products it made, so that the test can see that Shunt substituted every one.
"""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import torch

runtime = ctypes.CDLL(f"libcudart.so.{torch.version.cuda.split('.')[0]}")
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


def capture(action, **options):
    graph = torch.cuda.CUDAGraph(**options)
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


def updated_in_place():
    """Stock has one launch for either copy, and Shunt has two for the large one."""
    small, large = (torch.randn(rows, 4096, device="cuda") for rows in (4, 4096))
    large.roll(1024, 1)
    first, rolled_small = capture(lambda: small.roll(1024, 1), keep_graph=True)
    second, rolled_large = capture(lambda: large.roll(1024, 1), keep_graph=True)
    executable, details = ctypes.c_void_p(), (ctypes.c_int * 6)()
    one, two = (ctypes.c_void_p(graph.raw_cuda_graph()) for graph in (first, second))
    assert runtime.cudaGraphInstantiate(ctypes.byref(executable), one, ctypes.c_uint64(0)) == 0
    for graph, source, result in [(two, large, rolled_large), (one, small, rolled_small)] * 2:
        assert (runtime.cudaGraphExecUpdate(executable, graph, details), details[0]) == (0, 0)
        result.zero_()
        assert runtime.cudaGraphLaunch(executable, None) == 0
        assert torch.equal(result.cpu(), source.cpu().roll(1024, 1))
    assert runtime.cudaGraphExecDestroy(executable) == runtime.cudaGetLastError() == 0

    # The same graphs are now children, beside a memset that moves before each update.
    parent, child, memset = (ctypes.c_void_p() for _ in range(3))
    flags, none = torch.ones(4, dtype=torch.int32, device="cuda"), ctypes.c_size_t(0)

    def clearing(index):
        return (ctypes.c_size_t * 5)(flags[index].data_ptr(), 0, 4 << 32, 1, 1)

    assert runtime.cudaGraphCreate(ctypes.byref(parent), 0) == 0
    assert runtime.cudaGraphAddChildGraphNode(ctypes.byref(child), parent, None, none, one) == 0
    assert (
        runtime.cudaGraphAddMemsetNode(ctypes.byref(memset), parent, None, none, clearing(0)) == 0
    )
    assert runtime.cudaGraphInstantiate(ctypes.byref(executable), parent, ctypes.c_uint64(0)) == 0
    turns = [(two, large, rolled_large), (one, small, rolled_small)] * 2
    for index, (graph, source, result) in enumerate(turns):
        assert runtime.cudaGraphExecMemsetNodeSetParams(executable, memset, clearing(index)) == 0
        assert runtime.cudaGraphExecChildGraphNodeSetParams(executable, child, graph) == 0
        result.zero_(), flags.fill_(1)
        assert runtime.cudaGraphLaunch(executable, None) == 0
        assert torch.equal(result.cpu(), source.cpu().roll(1024, 1))
        assert flags.tolist() == [int(i != index) for i in range(4)]
    assert runtime.cudaGraphExecDestroy(executable) == runtime.cudaGetLastError() == 0


at_once()
in_graphs()
updated_in_place()
check([work(index) for index in range(4)])
print(len(made))
