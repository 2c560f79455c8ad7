"""Edits and updates graphs in every way that the driver allows, and prints their nodes as JSON.

Outside a graph, Shunt would run the large roll as two launches, and the small one as stock's one.
"""

import ctypes
import json
import random
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import partial

import torch
from splitk_sweep import BF16, MOST_K, SPLIT, SPLITS, Array, Kernel, Product, cublas_calls

DEVICE_LAUNCH, KERNEL = 4, 0
driver = ctypes.CDLL("libcuda.so.1")
runtime = ctypes.CDLL(f"libcudart.so.{torch.version.cuda.split('.')[0]}")


def call(name, *arguments):
    assert getattr(runtime, "cudaGraph" + name)(*arguments) == 0, name


def make(name, *arguments):
    call(name, byref(made := c_void_p()), *arguments)
    return made


def add(kind, graph, *parameters):
    return make(f"Add{kind}Node", graph, None, c_size_t(0), *parameters)


class Captured:
    def __init__(self, action, keep_graph=True):
        self.graph = torch.cuda.CUDAGraph(keep_graph=keep_graph)
        with torch.cuda.graph(self.graph):
            self.result = action()
        self.raw = c_void_p(self.graph.raw_cuda_graph()) if keep_graph else None

    def nodes(self):
        nodes, count = (c_void_p * 64)(), c_size_t(64)
        call("GetNodes", self.raw, nodes, byref(count))
        return map(c_void_p, nodes[: count.value])

    def node_types(self):
        kind = c_int()
        return [call("NodeGetType", node, byref(kind)) or kind.value for node in self.nodes()]

    def kernel_names(self):
        names, parameters, name = [], (c_void_p * 16)(), c_char_p()
        for node, kind in zip(self.nodes(), self.node_types(), strict=True):
            if kind == KERNEL:
                assert driver.cuGraphKernelNodeGetParams_v2(node, parameters) == 0
                if driver.cuFuncGetName(byref(name), c_void_p(parameters[0])) == 0:
                    names.append(name.value.decode())
        return names


class Roll(Captured):
    def __init__(self, rows, **options):
        self.source = torch.randn(rows, 4096, device="cuda")
        self.source.roll(1024, 1)
        super().__init__(lambda: self.source.roll(1024, 1), **options)

    def check(self, executable):
        self.result.zero_()
        call("Launch", executable, None)
        assert torch.equal(self.result.cpu(), self.source.cpu().roll(1024, 1))


def update(executable, graph):
    call("ExecUpdate", executable, graph, (c_int * 6)())


def clearing(flags, index):
    return (c_size_t * 5)(flags[index].data_ptr(), 0, 4 << 32, 1, 1)


def update_whole(executable, rolls):
    for roll in rolls * 2:
        update(executable, roll.raw)
        roll.check(executable)


def update_child_beside_an_allocation(rolls):
    """The driver cannot copy a graph that allocates."""
    parent = make("Create", 0)
    child = add("ChildGraph", parent, rolls[0].raw)
    allocation = (c_uint64 * 16)(1, 1)  # Pinned memory on device 0.
    allocation[13] = 4096
    allocating = add("MemAlloc", parent, allocation)
    make("AddMemFreeNode", parent, byref(allocating), c_size_t(1), c_void_p(allocation[14]))
    executable = make("Instantiate", parent, c_uint64(0))
    for roll in rolls * 2:
        call("ExecChildGraphNodeSetParams", executable, child, roll.raw)
        roll.check(executable)


def edit_memsets_between_updates(rolls):
    flags = torch.ones(3, dtype=torch.int32, device="cuda")

    def parent_of(roll):
        parent = make("Create", 0)
        add("ChildGraph", parent, roll.raw)
        return parent, [add("Memset", parent, clearing(flags, index)) for index in range(2)]

    def left_by(roll):
        flags.fill_(1)
        roll.check(executable)
        return flags.tolist()

    parent, memsets = parent_of(rolls[0])
    executable = make("Instantiate", parent, c_uint64(0))
    update(executable, parent_of(rolls[1])[0])
    call("ExecMemsetNodeSetParams", executable, memsets[1], clearing(flags, 2))
    assert left_by(rolls[1]) == [0, 1, 0]
    call("NodeSetEnabled", executable, memsets[0], 0)
    call("Destroy", parent)
    update(executable, parent_of(rolls[0])[0])
    assert left_by(rolls[0]) == [1, 0, 1]


def pytorchs_products():
    for rows in 64, 512:
        product = Product(BF16, BF16, cublas_calls.COMPUTE_32F, "tn", rows)
        for k in range(2049, MOST_K, 320):
            out, a, b = product.operands(k)
            yield product, k, partial(torch.mm, a, b, out=out)
            yield product, k, partial(out.addmm_, a, b)


def named_products(blas, product, kernel):
    """Some of these are so short that their correction is unsplit."""

    def add_product(k):
        arrays, stream = map(Array, product.operands(k)), torch.cuda.current_stream().cuda_stream
        blas.matmul(*arrays, beta=1, algorithm=kernel.algorithm, stream=stream)

    for split, k in SPLITS:
        kernel.set(SPLIT, split)
        if kernel.accepts(kernel.describe(k)):
            yield product, k, partial(add_product, k)


def updates(products):
    """Updates one executable graph from each product in turn. If that fails, it takes a new one.
    The updated graph runs first, or it could add up the parts that the other one has left."""
    executable = make("Instantiate", make("Create", 0), c_uint64(0))
    for product, k, multiply in products:
        captured = Captured(partial(between_kernels, product.out, multiply))
        status = runtime.cudaGraphExecUpdate(executable, captured.raw, (c_int * 6)())
        own = make("Instantiate", captured.raw, c_uint64(0))
        if runtime.cudaGetLastError():
            executable = own
        yield {
            "shape": [captured.node_types(), status],
            "idle": captured.kernel_names().count("shunt_idle"),
            "wrong": [
                call("Launch", each, None) or bool(product.is_wrong(k))
                for each in (executable, own)
            ],
        }


def between_kernels(out, multiply):
    out.zero_()
    multiply()
    out.mul_(1)


def split_products():
    """Each named kernel gets an executable graph of its own. Even in stock, an update from a kernel
    with clusters to one without has given wrong results."""
    yield from updates(pytorchs_products())
    blas = cublas_calls.Cublas(exported=True)
    blas.give_workspace(Array(torch.empty(32 << 20, dtype=torch.uint8, device="cuda")))
    product, generator = Product(BF16, BF16, cublas_calls.COMPUTE_32F, "tn"), random.Random(0)
    kernel = Kernel(blas, product)
    for _ in range(8):
        assert kernel.draw(generator)
        yield from updates(named_products(blas, product, kernel))


rolls = [Roll(4), Roll(4096)]
for flags in 0, DEVICE_LAUNCH:
    update_whole(make("Instantiate", rolls[1].raw, c_uint64(flags)), rolls)
update_child_beside_an_allocation(rolls)
edit_memsets_between_updates(rolls)
private = Roll(4096, keep_graph=False)
private.check(private_executable := c_void_p(private.graph.raw_cuda_graph_exec()))
update_whole(private_executable, rolls)
torch.mm(rolls[0].source.bfloat16(), rolls[1].source.bfloat16())
products = list(split_products())
assert runtime.cudaGetLastError() == 0
print(json.dumps({"rolls": [roll.node_types() for roll in rolls], "products": products}))
