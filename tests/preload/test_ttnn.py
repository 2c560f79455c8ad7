"""The ttnn hook over a stand-in library. `make test-ttnn` runs it against the real one."""

import pytest
from conftest import BUILD

# In the order of Request in tests/standin/ttnn/job.cc.
REQUEST = dict(plain=0, batch=1, m=320, k=5376, n=7168, arch=3, type=0, axis=1)
REQUEST |= dict(own_config=0, swiglu=0, addcmul=0, fsdp=0)
# force_transpose, workers per link, and two arguments that Shunt never changes
AS_CALLED = "1 6 48 77"


@pytest.fixture
def call(run_job):
    def run(build="known", variables=None, **request):
        values = list((REQUEST | request).values())
        source = f"""
            import ctypes
            library = ctypes.CDLL("{BUILD}/standin/ttnn/{build}/_ttnn.so")
            library.ttnn_call((ctypes.c_uint32 * {len(values)})(*{values}))
        """
        job = run_job(source, **{"SHUNT_ENABLE": "agmm.blocks"} | (variables or {}))
        job.stdout = job.stdout.strip()
        return job

    return run


@pytest.mark.parametrize(
    ("request_", "arrived"),
    [
        (dict(m=5983, swiglu=1), "0 5 48 77 12 9 7 7 12 1 4"),
        (dict(m=14839, addcmul=1), "1 6 48 77 12 9 8 7 10 2 2"),
    ],
)
def test_a_missing_config_is_filled_in(call, request_, arrived):
    job = call(**request_)
    assert job.stdout == arrived
    assert job.calls() == {"agmm.blocks": 1}


def test_each_matrix_of_a_batch_counts_whole_tiles(call):
    (chosen,) = call(batch=3, m=100).report["chosen"]
    assert chosen["op"] == "agmm m=384 k=5376 n=7168 ring=4 swiglu=0 addcmul=0 grid=12x10 links=2"


def test_the_callers_config_is_kept(call):
    job = call(own_config=1)
    assert job.stdout == AS_CALLED + " 5 5 1 2 3 1 1"
    assert job.reasons() == {"own_config"}


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        (dict(variables={"SHUNT_ENABLE": "none"}), "unmeasured"),
        (dict(variables={"SHUNT_MODE": "exact"}), "not_exact"),
        (dict(build="other"), "framework_version"),
        (dict(arch=2), "other_hardware"),
        (dict(type=1), "types"),
        (dict(fsdp=1), "operands"),
        (dict(m=0), "operands"),
        (dict(k=640), "no_k_block"),
    ],
)
def test_a_call_in_doubt_arrives_as_it_was_made(call, request_, reason):
    job = call(**request_)
    assert job.stdout == AS_CALLED
    assert job.reasons() == {reason}


def test_observing_changes_nothing(call):
    job = call(variables={"SHUNT_MODE": "observe"})
    assert job.stdout == AS_CALLED
    assert job.calls("observed") == {"agmm.blocks": 1}


@pytest.mark.parametrize("build", ["known", "other"])
def test_an_exception_passes_through(call, build):
    assert call(build, axis=5).stdout == "caught"


def test_the_plain_matmul_is_only_counted(call):
    job = call(plain=1, variables={"SHUNT_ENABLE": "all"})
    assert job.stdout == "1"
    (declined,) = job.report["declined"]
    assert declined["op"].startswith("matmul m=320 k=5376 n=7168 ")
