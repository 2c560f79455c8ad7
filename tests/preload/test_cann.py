"""The CANN hooks over a stand-in libopapi.so that does the arithmetic on the CPU."""

import textwrap

import pytest

SHARED_WEIGHT = "integers(4, 5, 6), integers(1, 6, 7)"


@pytest.fixture
def run(run_job):
    def run_source(source, **variables):
        source = "from fake_torch_npu import *\n" + textwrap.dedent(source)
        return run_job(source, **{"SHUNT_ENABLE": "matmul.fold"} | variables)

    return run_source


@pytest.mark.parametrize(
    ("operands", "seen"),
    [
        (SHARED_WEIGHT, (1, 20, 7)),
        ("integers(4, 5, 6), np.broadcast_to(integers(6, 7), (4, 6, 7))", (1, 20, 7)),
        ("integers(4, 5, 6), integers(1, 7, 6).transpose(0, 2, 1)", (1, 20, 7)),
        ("integers(6, 5, 9)[1:5, :, 2:8], integers(1, 6, 7)", (1, 20, 7)),
        ("integers(4, 1, 6), integers(1, 6, 7)", (1, 4, 7)),
        ("integers(4, 5, 1), integers(1, 1, 1)", (1, 20, 1)),
        ("integers(1, 5, 6), integers(4, 6, 1)", (1, 5, 4)),
        ("integers(4, 5, 6), integers(6, 7), name='Matmul'", (1, 20, 7)),
        ("integers(2, 3, 5, 6), integers(1, 6, 7), name='Matmul'", (1, 30, 7)),
        (
            "integers(5, 4, 6).transpose(1, 0, 2), integers(1, 6, 7),"
            "integers(5, 4, 7).transpose(1, 0, 2)",
            (1, 20, 7),
        ),
        (
            "integers(1, 5, 6), integers(6, 4, 7).transpose(1, 0, 2),"
            "integers(5, 4, 7).transpose(1, 0, 2)",
            (1, 5, 28),
        ),
    ],
)
def test_a_shared_operand_is_folded(run, operands, seen):
    job = run(f"print(matmul({operands}), opapi.standin_live_tensors())")
    assert job.stdout.strip() == f"{seen} 0"
    assert job.calls() == {"matmul.fold": 1}


@pytest.mark.parametrize(
    ("operands", "variables", "reason"),
    [
        (SHARED_WEIGHT, {"SHUNT_ENABLE": "none"}, "unmeasured"),
        (SHARED_WEIGHT, {"SHUNT_MODE": "exact"}, "not_exact"),
        (SHARED_WEIGHT, {"STANDIN_SOC": "Ascend310P3"}, "other_hardware"),
        (SHARED_WEIGHT + ", layout=FRACTAL_NZ", {}, "operands"),
        ("integers(4, 5, 12)[:, :, ::2], integers(1, 6, 7)", {}, "operands"),
        ("integers(4, 5, 6), integers(4, 6, 7)", {"SHUNT_ENABLE": "all"}, "no_rule"),
        ("integers(4, 8, 6)[:, :5], integers(1, 6, 7)", {}, "no_gain"),
        ("integers(4, 5, 0), integers(1, 0, 7)", {}, "operands"),
        ("integers(4, 1, 5, 6), integers(1, 3, 6, 7), name='Matmul'", {}, "operands"),
    ],
)
def test_other_matmuls_arrive_as_they_were_made(run, operands, variables, reason):
    job = run(f"print(matmul({operands}))", **variables)
    assert job.stdout.strip() == "(4, 5, 7)"
    assert job.reasons() == {reason}


def test_random_views_give_numpys_products(run):
    job = run("""
        def view(*shape):
            order, gaps = generator.permutation(3), generator.integers(0, 8, 3) // 7
            whole = integers(*(np.array(shape) + gaps)[order]).transpose(np.argsort(order))
            return whole[gaps[0] :, gaps[1] :, gaps[2] :]

        for _ in range(3000):
            batch, m, n, k = generator.integers(1, 4, 4)
            a_batch, b_batch = generator.permutation([1, batch])
            out = view(batch, m, n)
            beside = out.base.sum() - out.sum()
            matmul(view(a_batch, m, k), view(b_batch, k, n), out)
            assert out.base.sum() - out.sum() == beside
        assert opapi.standin_live_tensors() == 0
    """)
    assert job.calls()["matmul.fold"] > 300


def test_views_live_until_the_second_phase_is_done(run):
    job = run(f"""
        queue = [plan_matmul({SHARED_WEIGHT}) for _ in range(100)]
        assert opapi.standin_live_tensors() == 600
        for planned in queue[::2]:
            finish_matmul(planned)
        assert opapi.standin_live_tensors() == 300
        for planned in queue[1::2]:
            assert opapi.aclDestroyAclOpExecutor(planned.executor) == 0
        assert opapi.standin_live_tensors() == 150  # the job's own
    """)
    assert job.calls() == {"matmul.fold": 100}


def test_threads_fold_at_once(run):
    job = run(f"""
        operands = {SHARED_WEIGHT}
        list(ThreadPoolExecutor(4).map(lambda _: matmul(*operands), range(400)))
        assert opapi.standin_live_tensors() == 0
    """)
    assert job.calls() == {"matmul.fold": 400}


def test_abandoned_executors_are_bounded(run):
    job = run(f"""
        operands = {SHARED_WEIGHT}
        queue = [plan_matmul(*operands) for _ in range(8200)]
    """)
    assert job.calls() == {"matmul.fold": 8192}
    assert job.reasons() == {"executor"}


@pytest.mark.parametrize(
    "fault",
    [
        "c_int32.in_dll(opapi, 'standin_tensors_left').value = 5",
        "c_int64.in_dll(opapi, 'standin_most_rows').value = 10",
    ],
)
def test_a_refused_rewrite_is_forwarded(run, fault):
    job = run(f"{fault}\nprint(matmul({SHARED_WEIGHT}), opapi.standin_live_tensors())")
    assert job.stdout.strip() == "(4, 5, 7) 0"
    assert job.reasons() == {"driver_error"}


def test_canns_own_errors_reach_the_job(run):
    job = run("""
        a, b, out = integers(4, 5, 6), integers(1, 9, 7), integers(4, 5, 7)
        print(Planned("Matmul", a, b, out, c_int8(0)).status)
        print(Planned("Matmul", a, None, out, c_int8(0)).status)
        print(Planned("BatchMatMul", a, integers(6, 7), out, c_int8(0)).status)
    """)
    assert job.stdout.split() == ["161002"] * 3


def test_the_math_type_is_passed_on(run):
    job = run(f"""
        Planned("BatchMatMul", {SHARED_WEIGHT}, integers(4, 5, 7), c_int8(3)).run()
        print(list((c_int64 * 4).in_dll(opapi, "standin_last_matmul")))
    """)
    assert job.stdout.strip() == "[1, 20, 7, 3]"


def test_only_rewritten_calls_stay_out_of_canns_cache(run):
    job = run(f"""
        for operands in [({SHARED_WEIGHT}), (integers(4, 5, 6), integers(4, 6, 7))]:
            opapi.SetPTAHashKey(c_uint64(1234))
            opapi.SetPTACacheHashKey(b"key", c_uint64(3))
            matmul(*operands)
            print(opapi.standin_would_cache() & 1)
    """)
    assert job.stdout.split() == ["0", "1"]


def test_a_rewritten_executor_is_never_repeatable(run):
    job = run(f"""
        for _ in range(2):
            planned = plan_matmul({SHARED_WEIGHT})
            print(opapi.aclSetAclOpExecutorRepeatable(planned.executor))
            finish_matmul(planned)
    """)
    assert job.stdout.split() == ["561000", "0"]
    assert job.calls() == {"matmul.fold": 1}


def test_a_custom_package_is_left_alone(run, tmp_path):
    job = run(f"""
        import shutil
        custom = ctypes.CDLL(shutil.copy(FOLDER / "libopapi.so", "{tmp_path}/libcust_opapi.so"))
        matmul({SHARED_WEIGHT}, library=custom)
        matmul({SHARED_WEIGHT})
    """)
    assert job.calls() == {"matmul.fold": 1}


def test_observing_changes_nothing(run):
    job = run(f"print(matmul({SHARED_WEIGHT}))", SHUNT_MODE="observe")
    assert job.stdout.strip() == "(4, 5, 7)"
    assert job.calls("observed") == {"matmul.fold": 1}


def test_copies_and_sums_decode_into_the_ops_that_explain_reads(run):
    job = run(
        """
        source = integers(6, 300, 12)
        for call in [
            lambda out: Planned("Permute", source, (-1, 0, 1), out),
            lambda out: Planned("InplaceCopy", out, source.transpose(2, 0, 1)),
        ]:
            out = np.empty((12, 6, 300), np.float32)
            call(out).run()
            assert np.array_equal(out, source.transpose(2, 0, 1))
        Planned("InplaceCopy", integers(8, 4), integers(4)).run()
        reduce_sum(source, (1,), keep=False)
        reduce_sum(source, (-2,), keep=True)
        """,
        SHUNT_ENABLE="all",
    )
    permute = "permute fn=copy shape=12x6x300 dtype=f32 a=1x3600x12"
    assert {row["op"]: row["forwarded"] for row in job.report["declined"]} == {
        permute: 2,
        "permute fn=copy shape=8x4 dtype=f32 a=0x1": 1,
        "reduce shape=6x300x12 dim=1 dtype=f32": 2,
    }
    (advice,) = job.report["advice"]
    assert advice["op"] == permute
    assert "permute.gather with x_block=12 r_block=256" in advice["advice"]
