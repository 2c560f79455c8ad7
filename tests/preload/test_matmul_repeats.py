"""A matmul that was forwarded before is only counted, and that changes no decision and no count."""

import textwrap

import pytest
from test_recorded_matmuls import REAL_VERSIONS, borrowing

# Each variant differs in one respect from a call that the thread has just forwarded.
VARIANTS = """
blas = Standin()
room, bias = integers(8, 16, 16), integers(64)
a, b, out, c = room[:4]
odd = room.reshape(-1)[5 * 256 + 4 :][:256].reshape(16, 16)
on_device = {"alpha": np.array(1, "f4"), "beta": np.array(0, "f4")}
space = nans(1 << 16)

def with_handle(what, value, **options):
    blas.set(what, value)
    blas.gemm(out, a, b, **options)
    blas.set(what, 0)

def in_less_workspace(call):
    usual = blas.kept
    blas.give_workspace(space)
    call(out, a, b)
    blas.give_workspace(usual)

def with_bias(at):
    blas.matmul(out, a, b, attributes={EPILOGUE: BIAS, BIAS_POINTER: address(at)})

def either(call):
    return [
        lambda: call(out, a, b, beta=1), lambda: call(out, a, b, alpha=0),
        lambda: call(a, a, b), lambda: call(b, a, b), lambda: call(out, odd, b),
        lambda: call(room.reshape(-1, 16)[8:24], a, b), lambda: call(out, a.T, b),
        lambda: call(out, a, b.T), lambda: call(out[:8], a[:8], b),
        lambda: call(out, a[:, :8], b[:8]), lambda: in_less_workspace(call),
        lambda: call(out, a, b, compute=COMPUTE_32F_PEDANTIC),
    ]

gemms = either(blas.gemm) + [
    lambda: with_handle("SmCountTarget", 90), lambda: with_handle("MathMode", MATH_PEDANTIC),
    lambda: with_handle("PointerMode_v2", 1, **on_device),
    lambda: blas.gemm(out, a, b, algorithm=3),
]
matmuls = either(blas.matmul) + [
    lambda: blas.matmul(out, a, b, c, beta=1), lambda: blas.matmul(out, a, b, offers=8),
    lambda: blas.matmul(out, a, b, offers=0), lambda: blas.matmul(out, a, b, reductions=0),
    lambda: blas.matmul(out, a, b, attributes={SM_COUNT_TARGET: 80}),
    lambda: blas.matmul(out, a, b, attributes={EPILOGUE: RELU}),
    lambda: blas.matmul(out, a, b, attributes={POINTER_MODE: 1}, **on_device),
    lambda: with_bias(bias), lambda: with_bias(bias[4:]), lambda: with_bias(out),
]
for plain, variants in (blas.gemm, gemms), (blas.matmul, matmuls):
    for variant in variants:
        for call in lambda: plain(out, a, b), variant, variant:
            room[...] = 0
            run(call)
"""
IN_ONE_THREAD = "def run(call): call()\n"
# A new thread remembers nothing, so it decodes every call.
IN_NEW_THREADS = """
from concurrent.futures import ThreadPoolExecutor
def run(call):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(call).result()
"""


@pytest.fixture
def job(run_job):
    def run(source, release=None, **variables):
        start = borrowing(release) if release else "from fake_cublas import *\n"
        return run_job(start + textwrap.dedent(source), **{"SHUNT_MIN_BYTES": "4096"} | variables)

    return run


def counts(done):
    report = done.report
    rows = {part: report[part] for part in ("declined", "chosen", "reasons", "kernels")}
    return {
        part: sorted(str(row | {"possible_ns": 0}) for row in own) for part, own in rows.items()
    }


@pytest.mark.parametrize(
    ("release", "variables"),
    [(None, {}), ("13.11.0.59", {"SHUNT_MODE": "observe", "SHUNT_MIN_BYTES": "0"})],
)
def test_calls_that_differ_in_one_respect_are_told_apart(job, release, variables):
    remembered, decoded = (
        counts(job(way + VARIANTS, release, **variables)) for way in (IN_ONE_THREAD, IN_NEW_THREADS)
    )
    assert len(decoded["declined"]) + len(decoded["chosen"]) >= 20
    assert remembered == decoded


@pytest.mark.parametrize("release", [None, *REAL_VERSIONS])
def test_a_repeated_call_reads_one_attribute_whatever_its_addresses(job, release):
    """The stand-in reads attributes too, so the calls are compared with ones past the hooks."""
    done = job(
        """
        blas = Standin()
        reads = ctypes.c_long.in_dll(blas.library, "standin_getter_calls")
        find = ctypes.CDLL(None).dlvsym
        find.restype = ctypes.c_void_p

        def reads_of_a_call():
            before, bias = reads.value, integers(8)
            attributes = {EPILOGUE: BIAS, BIAS_POINTER: address(bias)}
            blas.matmul(*operands(8, 8, 8), attributes=attributes)
            return reads.value - before

        def past_hooks(name):
            library = ctypes.c_void_p(blas.library._handle)
            function = find(library, name.encode(), blas.sonames["Lt" in name].encode())
            return ctypes.CFUNCTYPE(ctypes.c_int)(function)

        hooked = [reads_of_a_call() for _ in range(4)]
        blas.function = past_hooks
        own = reads_of_a_call()
        assert hooked[0] > own + 50 and hooked[1:] == [own + 1] * 3, (hooked, own)
        """,
        release,
    )
    assert [row["forwarded"] for row in done.report["declined"]] == [4]


def test_counts_survive_when_the_plan_cache_drops_the_op(job):
    done = job("""
        blas = Standin()
        out, a, b = operands(8, 8, 8)
        for target in range(2200):
            blas.set("SmCountTarget", target if target % 50 else 0)
            blas.gemm(out, a, b)
    """)
    assert done.report["totals"]["forwarded"] == 2200
