"""Uses libraries under the CUPTI oracle: queue_oracle_job.py ORACLE EXTENSION LOG PART..."""

import ctypes
import sys
import tempfile

from queue_support import WORDS, Extension, expect_progress

REPEATS = 4  # A kernel's first launch is never queued.
oracle_path, extension_path, log, *parts = sys.argv[1:]
oracle = ctypes.CDLL(oracle_path)
oracle.oracle_start(log.encode())
if parts != ["jax"]:
    import torch
    import torch.nn.functional as F


def random(*shape, **options):
    return torch.randn(shape, device="cuda", **options)


def pytorch():
    x = random(512, 512, requires_grad=True)
    x.T.contiguous().softmax(-1).sort().values.sum().backward()
    torch.special.zeta(x.detach(), 2).clone().cpu().pin_memory().cuda(non_blocking=True)


def graphs():
    x, graph = random(1024), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x.clone().cos_()
    graph.replay()


def cublas():
    for dtype in torch.float32, torch.bfloat16, torch.float64:
        x, long = random(256, 256, dtype=dtype), random(64, 32768, dtype=dtype)
        F.linear(x @ x, x, x[0]), x @ x[0], x[0] @ x[0], long @ long.T
        torch.bmm(x.view(4, 128, 128), x.view(4, 128, 128))


def cudnn():
    x, weight = (random(n, 32, side, side, requires_grad=True) for n, side in ((8, 32), (32, 3)))
    F.batch_norm(
        F.conv2d(x, weight), None, None, x[0, :, 0, 0], x[1, :, 0, 0], True
    ).sum().backward()
    q = random(2, 4, 128, 64, dtype=torch.bfloat16, requires_grad=True)
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.CUDNN_ATTENTION):
        F.scaled_dot_product_attention(q, q, q).sum().backward()


def cufft():
    torch.fft.irfft2(torch.fft.rfft2(random(4, 96, 128))), torch.fft.fft(random(8, 1009))


def cusolver():
    x = random(128, 128)
    torch.linalg.cholesky(x @ x.T + 100 * torch.eye(128, device="cuda"))
    torch.linalg.qr(x), torch.linalg.eigh(x + x.T), torch.linalg.svd(x[:32, :32])


def cusparse():
    x = random(256, 256)
    sparse = (x * (x > 1)).to_sparse_csr()
    sparse @ x, sparse @ x[0], sparse @ sparse


def nccl():
    """With one rank most collectives do nothing, but a send to oneself is a kernel."""
    import torch.distributed as dist

    if not dist.is_initialized():
        dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    x, y = random(1 << 16), random(1 << 16)
    dist.all_reduce(x, dist.ReduceOp.AVG)
    dist.all_gather_into_tensor(y, x)
    dist.all_to_all([y], [x])


def cupy():
    import cupy

    x = cupy.zeros(4096) + cupy.arange(4096)
    x.copy().sum().get()


def triton():
    import triton

    global tl  # Triton looks a kernel's names up among the globals.
    from triton import language as tl

    @triton.jit
    def triton_count(x):
        tl.store(x, tl.load(x) + 1)

    triton_count[(1,)](random(1))


def small_model(x):
    return (x @ x).sin().sum(0)


def compiled():
    torch.compile(small_model)(random(64, 64))


def aot_inductor(loaded=[]):  # noqa: B006 (It keeps the model between calls.)
    class Model(torch.nn.Module):
        def forward(self, x):
            return small_model(x)

    if not loaded:
        with tempfile.TemporaryDirectory() as folder:
            package = torch._inductor.aoti_compile_and_package(
                torch.export.export(Model(), (random(64, 64),)),
                package_path=f"{folder}/model.pt2",
                inductor_configs={
                    "aot_inductor.compile_wrapper_opt_level": "O0",
                    "aot_inductor.precompile_headers": False,
                },
            )
            loaded.append(torch._inductor.aoti_load_package(package))
    loaded[0](random(64, 64))


def jax():
    import jax

    x = jax.numpy.ones((256, 256))
    jax.device_get(jax.jit(lambda x: jax.numpy.tanh(x @ x).sum(0))(jax.device_put(x) + 1))


def through_extension(action):
    """The extension is loaded here, when the job has long been queueing."""
    buffer = torch.zeros(WORDS, dtype=torch.int32, device="cuda")
    getattr(Extension(extension_path), action)(buffer, 1)


def static_runtime():
    through_extension("static_runtime")


def linked_driver():
    through_extension("linked_driver")


def driver_entry_point():
    through_extension("driver_entry_point")


def planted_bypass():
    """One launch, one copy and one memset go around Shunt."""
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    oracle.oracle_unhooked.restype = pointer

    def unhooked(name, *arguments):
        function = ctypes.CFUNCTYPE(ctypes.c_int)(oracle.oracle_unhooked(name.encode()))
        assert function(*arguments) == 0, name

    x, module, kernel = random(1024), pointer(), pointer()
    source = b".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry planted() { ret; }"
    driver = ctypes.CDLL("libcuda.so.1")
    assert driver.cuModuleLoadData(ctypes.byref(module), source) == 0
    assert driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"planted") == 0
    torch.cuda.synchronize()
    unhooked("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    unhooked("cuMemsetD8_v2", pointer(x.data_ptr()), 0, size(1024))
    unhooked("cuMemcpyDtoD_v2", pointer(x.data_ptr()), pointer(x.data_ptr() + 1024), size(1024))


for part in parts:
    expect_progress(240 if part in ("aot_inductor", "compiled") else 60)
    for _ in range(REPEATS):
        globals()[part]()
    if part != "jax":
        torch.cuda.synchronize()
    oracle.oracle_end_part(part.encode())
if "nccl" in parts:
    torch.distributed.destroy_process_group()
