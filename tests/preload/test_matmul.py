"""cuBLAS calls through the real hooks, over the stand-in cuBLAS."""

import textwrap

import pytest


@pytest.fixture
def job(run_job):
    return lambda source, **variables: run_job(
        "from fake_cublas import *\n" + textwrap.dedent(source), **variables
    )


@pytest.mark.parametrize(("major", "exported"), [(12, True), (13, True), (13, False)])
def test_every_entry_point_is_decoded(job, major, exported):
    done = job(f"""
        blas = Standin(major={major}, exported={exported})
        blas.set("MathMode", MATH_TF32)
        for twin in "", "_64":
            for name, dtype in [("GemmEx", "f2"), ("SgemmEx", "f2"),
                                ("Hgemm", "f2"), ("Sgemm_v2", "f4")]:
                out, a, b = operands(24, 19, 33, dtype)
                blas.gemm(out, a, b, "cublas" + name + twin, alpha=2)
                assert is_product(out, 2 * a, b), name
            for name, dtype in [("GemmStridedBatchedEx", "f2"), ("HgemmStridedBatched", "f2"),
                                ("SgemmStridedBatched", "f4"), ("DgemmStridedBatched", "f8")]:
                out, a = nans(5, 3, 16, dtype=dtype), integers(5, 3, 8, dtype=dtype)
                b = np.broadcast_to(integers(16, 8, dtype=dtype).T, (5, 8, 16))
                blas.gemm(out, a, b, "cublas" + name + twin)
                assert is_product(out, a, b) and blas.last.batch == 1, name
            out, a, b = operands(8, 8, 8, "f8")
            blas.gemm(out, a, b, "cublasDgemm_v2" + twin)
            assert is_product(out, a, b)
        assert blas.last.general_products == 0
    """)
    assert done.calls() == {"matmul.pad": 8, "matmul.fold": 8}
    assert any("dtype=f64" in row["op"] for row in done.report["declined"])


@pytest.mark.parametrize("row_order", [False, True])
def test_lt_layouts_in_either_order(job, row_order):
    done = job(f"""
        blas = Standin()
        for offers in 0, 1, 8:
            for a in integers(24, 19), integers(19, 24).T:
                for b in integers(19, 33), integers(33, 19).T:
                    out, c = nans(24, 40), integers(24, 33)
                    blas.matmul(out[:, :33], a, b, c, beta=-2, offers=offers, row_order={row_order})
                    assert is_product(out[:, :33], a, b, -2 * c) and np.isnan(out[:, 33:]).all()
    """)
    assert done.calls() == {"matmul.pad": 12}


def test_bias_activation_and_the_callers_limits_are_kept(job):
    done = job("""
        blas = Standin()
        (out, a, b), bias = operands(24, 19, 33), integers(33)
        attributes = {EPILOGUE: RELU | BIAS, BIAS_POINTER: address(bias), SM_COUNT_TARGET: 100}
        blas.matmul(out, a, b, attributes=attributes, stream=77)
        assert (out == np.maximum(a @ b + bias, 0)).all()
        assert (blas.last.sm_target, blas.last.stream) == (100, 77)

        blas.set("Stream_v2", ctypes.c_void_p(78))
        blas.set("SmCountTarget", 90)
        blas.set("PointerMode_v2", 1)
        out[...] = np.nan
        blas.gemm(out, a, b, alpha=np.array(3, "f4"), beta=np.array(0, "f4"))
        assert is_product(out, 3 * a, b)
        assert (blas.last.sm_target, blas.last.stream, blas.last.workspace_bytes) == (90, 78, 0)
    """)
    assert done.calls() == {"matmul.pad": 2}


def test_what_is_not_understood_is_forwarded(job):
    done = job("""
        blas = Standin()
        out, a, b = operands(24, 19, 33)
        blas.matmul(out, a, b, attributes={50: 5})
        assert is_product(out, a, b, 5)
        blas.matmul(out, a, b, attributes={EPILOGUE: GELU_AUX})
        blas.gemm(out, a, b, compute=COMPUTE_32F_PEDANTIC)
        blas.gemm(out, a, np.full_like(b, np.nan), alpha=0)
        assert (out == 0).all()
        too_narrow = np.lib.stride_tricks.as_strided(out, strides=(64, 2))
        assert blas.gemm_status(too_narrow, a, b) == 7
        square = integers(33, 33)
        blas.gemm(square, square, square)
        blas.gemm(*operands(24, 19, 33, "f4"), "cublasSgemm_v2")
        blas.set("MathMode", MATH_PEDANTIC)
        blas.gemm(out, a, b)
        assert blas.last.products == blas.last.general_products == 7
    """)
    assert done.calls() == {}
    assert done.reasons() == {"attributes", "arguments", "overlap", "types"}


def test_f32_with_a_named_algorithm_is_forwarded_since_its_precision_is_unknown(job):
    done = job("""
        blas = Standin()
        blas.set("MathMode", MATH_TF32)
        for algorithm in -1, 99, 100:
            blas.gemm(*operands(24, 19, 33, "f4"), algorithm=algorithm)
    """)
    assert (done.calls(), done.reasons()) == ({"matmul.pad": 2}, {"attributes"})


def test_types_that_cublas_refuses_are_left_for_it_to_refuse(job):
    done = job(
        """
        blas = Standin()
        _, a, b = operands(64, 4001, 16, "f4")
        assert blas.gemm_status(nans(64, 16), a, b, compute=COMPUTE_TF32) == NOT_SUPPORTED
    """,
        SHUNT_SCRATCH="256K",
    )
    assert done.calls() == {}
    done = job("""
        TYPES["float16"] = 29  # E5M2, which only cuBLASLt multiplies
        assert Standin().gemm_status(*long_k()) == NOT_SUPPORTED
    """)
    assert done.calls() == {}


def test_true_batches_are_left_alone(job):
    done = job("""
        blas = Standin()
        batches = nans(5, 8, 16), integers(5, 8, 8), integers(5, 8, 16)
        blas.gemm(*batches, "cublasGemmStridedBatchedEx")
        assert blas.last.batch == 5
    """)
    assert done.calls() == {}


SPLIT_CALLS = """
    blas, pooled = Standin(), Standin(workspace=False)
    for call, how in [(blas.gemm, {}), (pooled.gemm, {}), (blas.matmul, {"offers": 0}),
                      (blas.matmul, {"offers": 1}), (blas.matmul, {"offers": 8}),
                      (blas.matmul, {"attributes": {EPILOGUE: GELU_AUX}})]:
        out, a, b = long_k()
        call(out, a, b, **how)
        print(int(is_product(out, a, b)), end="")
"""


def test_a_dropped_tail_is_corrected_without_scratch(job):
    assert job(SPLIT_CALLS, SHUNT_MODE="off").stdout == "000000"
    done = job(SPLIT_CALLS, SHUNT_SCRATCH="0")
    assert (done.stdout, done.calls()) == ("111111", {"matmul.splitk_tail": 6})


def test_a_handle_with_no_workspace_keeps_its_split_through_scratch(job):
    done = job("""
        blas = Standin(workspace=False)
        blas.gemm(*(case := long_k(3841)))
        assert is_product(*case) and blas.last.split > 1 and blas.last.products == 1
    """)
    assert done.calls() == {"matmul.splitk_tail": 1}


@pytest.mark.parametrize(("free", "cap"), [(1 << 20, ""), (1 << 34, "0")])
def test_a_correction_that_lacks_memory_for_its_split_says_so(job, free, cap):
    source = f"""
        blas = Standin(workspace=False)
        blas.library.standin_set_free_memory(ctypes.c_size_t({free}))
        blas.gemm(*(case := long_k(3841)))
        assert is_product(*case) and blas.last.split <= 1
    """
    done = job(source, SHUNT_SCRATCH=cap)
    assert done.calls() == {"matmul.splitk_tail": 1}
    assert done.report["jobs"][0]["reproducible"] == (cap == "0")


def test_exactly_the_wrong_results_are_corrected(job):
    source = """
        blas = Standin()
        wrong = 0
        for k in range(180, 400):
            blas.gemm(*(case := long_k(k)))
            wrong += not is_product(*case)
        print(wrong)
    """
    assert job(source, SHUNT_MODE="off").stdout == "4\n"
    done = job(source, SHUNT_DISABLE="matmul.tile")
    assert (done.stdout, done.calls()) == ("0\n", {"matmul.splitk_tail": 4})


def test_the_correction_needs_no_measured_hardware(job):
    done = job("""
        blas = Standin()
        blas.library.standin_new_context(b"NVIDIA B200", 100)
        blas.gemm(*(case := long_k()))
        assert is_product(*case)
    """)
    assert done.calls() == {"matmul.splitk_tail": 1}


def test_a_fold_is_not_judged_by_a_kernel_that_drops_the_tail(job):
    source = """
        out, a, b = nans(4, 8, 16), integers(386, 4, 8).transpose(1, 2, 0), long_k()[2]
        a[..., -1] = 9
        b = np.broadcast_to(b, (4, 386, 16))
        Standin().gemm(out, a, b, "cublasGemmStridedBatchedEx")
        print(is_product(out, a, b))
    """
    assert job(source, SHUNT_MODE="off").stdout == "False\n"
    done = job(source, SHUNT_VERIFY="1")
    assert (done.stdout, done.stderr, done.calls()) == ("True\n", "", {"matmul.fold": 1})


def test_exact_mode_keeps_the_fault_and_warns_once(job):
    done = job(SPLIT_CALLS, SHUNT_MODE="exact")
    assert (done.stdout, done.calls()) == ("000000", {})
    assert done.stderr.count("can drop the end of K") == 1


@pytest.mark.parametrize(
    ("version", "calls"), [(120400, 0), (120804, 1), (130700, 1), (130800, 0), (131100, 0)]
)
def test_only_the_affected_versions_are_corrected(job, version, calls):
    done = job(f"""
        blas = Standin()
        blas.library.standin_set_cublas_version({version})
        blas.gemm(*long_k())
    """)
    assert done.calls().get("matmul.splitk_tail", 0) == calls


@pytest.mark.parametrize(("version", "calls"), [(130401, 1), (130501, 0), (130700, 1)])
def test_the_heuristic_is_asked_in_a_capture_only_where_that_is_safe(job, version, calls):
    done = job(f"""
        blas = Standin()
        blas.library.standin_set_cublas_version({version})
        blas.library.standin_set_capturing(None, True)
        blas.gemm(*long_k())
    """)
    assert done.calls().get("matmul.splitk_tail", 0) == calls


def test_created_products_are_split_only_if_allowed(job):
    done = job(
        """
        blas = Standin()
        for reductions, split in (7, 3), (0, 1):
            out, a, b = nans(2, 8, 16), integers(2, 8, 384), integers(384, 16)
            blas.matmul(out, a, np.broadcast_to(b, (2, 384, 16)), reductions=reductions)
            assert is_product(out, a, b) and (blas.last.batch, blas.last.split) == (1, split)
        """,
        SHUNT_DISABLE="matmul.splitk_tail,matmul.tile",
    )
    assert done.calls() == {"matmul.fold": 2}


def test_the_tile_rule_leaves_a_caller_that_tunes(job):
    done = job("""
        blas = Standin()
        for offers in 1, 8:
            blas.matmul(*(case := operands(64, 64, 64 + offers * 8)), offers=offers)
            assert is_product(*case)
            print(blas.last.tile == 23)
    """)
    assert done.stdout.split() == ["False", "True"]
    assert (done.calls(), done.reasons()) == ({"matmul.tile": 1}, {"self_tuned"})


def test_a_tile_that_the_library_lacks_leaves_the_vendors_tile_and_no_warning(job):
    done = job("""
        blas = Standin()
        blas.library.standin_refuse_other_tiles()
        for case in operands(64, 64, 72), long_k():
            blas.gemm(*case)
            assert is_product(*case) and blas.last.tile == 23
    """)
    assert (done.calls(), done.reasons()) == ({"matmul.splitk_tail": 1}, {"no_tiling"})
    assert done.stderr == ""


@pytest.mark.parametrize(
    ("before", "variables", "reason"),
    [
        ("blas.library.standin_set_free_memory(1 << 20)", {}, "no_memory"),
        ("blas.library.standin_set_capturing(None, True)", {}, "capturing"),
        ("", {"SHUNT_SCRATCH": "0"}, "scratch_cap"),
    ],
)
def test_without_scratch_the_call_is_forwarded(job, before, variables, reason):
    source = f"""
        blas = Standin()
        {before}
        blas.gemm(*(case := operands(24, 19, 33)))
        assert is_product(*case) and blas.last.general_products == 1
        assert blas.library.standin_capture_violations() == 0
    """
    done = job(source, **variables)
    assert (done.calls(), done.reasons()) == ({}, {reason})
    assert ("another run may round otherwise" in done.stderr) == (reason != "scratch_cap")


RECAPTURED = """
    from fake_graphs import capture
    blas = Standin(exported={exported})
    blas.matmul(*operands(24, 19, 33))
    for _ in range(3):
        case = operands(24, 19, 33)
        capture(lambda: (blas.matmul(*case), blas.matmul(*long_k())), minor=None)
        assert is_product(*case)
    blas.matmul(*operands(24, 19, 35), offers=8)
    assert blas.library.standin_capture_violations() == 0
"""


def test_a_graph_that_may_be_updated_gets_only_corrections(job, tmp_path):
    done = job(RECAPTURED.format(exported=True))
    assert done.calls() == {"matmul.pad": 2, "matmul.splitk_tail": 3}
    done = job(RECAPTURED.format(exported=False))
    assert done.calls() == {"matmul.pad": 1, "matmul.splitk_tail": 3}
    assert (done.reasons(), done.stderr) == ({"repeated_capture"}, "")
    done = job(RECAPTURED.format(exported=False), SHUNT_CONTROL=str(tmp_path / "control"))
    assert done.calls() == {"matmul.pad": 1, "matmul.splitk_tail": 3}


UPDATED = """
    from fake_graphs import capture, driver, instantiate, launch, update
    blas = Standin(exported={exported})
    blas.library.standin_leave_nodes()

    def captured(k):
        out, a, b = long_k(k)
        out[...] = 1
        product = lambda: blas.{function}(out, a, b, beta=1)
        return capture(lambda: (product(), product()), minor=None), out, a, b

    def is_right(executable, out, a, b):
        out[...] = 1
        launch(executable)
        return is_product(out, 2 * a, b, 1)
"""


@pytest.mark.parametrize(("exported", "function"), [(True, "gemm"), (False, "matmul")])
def test_a_corrected_product_has_stocks_nodes_and_updates_from_any_shape(job, exported, function):
    """Three parts drop the end of the last three k. Their fastest splits would have a memset more,
    or a kernel fewer."""
    source = """
    cases = [captured(k) for k in (400, 193, 1538, 3841)]
    for first, *_ in cases:
        executable = instantiate(first)
        for graph, *case in cases:
            assert update(executable, graph) == (0, 0)
            assert is_right(executable, *case) and driver.standin_last_graph_nodes() == 4
    assert blas.library.standin_capture_violations() == 0
    """
    done = job(UPDATED.format(exported=exported, function=function) + source)
    assert (done.calls(), done.stderr) == ({"matmul.splitk_tail": 6}, "")


def test_a_failed_driver_call_never_leaves_a_wrong_product_in_a_graph(job):
    """Each driver call fails in turn, except the first. That one asks for the context, and without
    a context Shunt forwards the product, which then has stock's fault."""
    source = """
    captured(193)
    out, a, b = long_k(193)
    def product():
        driver.standin_fail_after(calls)
        statuses.append(blas.gemm_status(out, a, b, beta=1))
        unused.append(driver.standin_fail_after(-1))
    statuses, unused = [], []
    for calls in range(1, 50):
        graph = capture(product, minor=None)
        out[...] = 1
        launch(instantiate(graph))
        print(statuses[-1] or is_product(out, a, b, 1), driver.standin_last_graph_nodes())
    assert unused[-1] >= 0
    """
    done = job(UPDATED.format(exported=True, function="gemm") + source)
    assert set(done.stdout.splitlines()) == {"True 1", "True 2", "True 3", "13 2"}
    assert "other nodes than stock's" in done.stderr


def test_a_failed_step_is_never_a_silent_wrong_result(job):
    done = job(
        """
        blas = Standin()
        for beta, failing in (0, 0), (0, 1), (1, 0), (1, 1):
            out, a, b = integers(512, 33), *operands(512, 16, 33)[1:]
            before = out.copy()
            blas.library.standin_fail_product_after(failing)
            status = blas.gemm_status(out, a, b, beta=beta)
            print(status, status or is_product(out, a, b, beta * before))
        """,
        SHUNT_SCRATCH="64K",
    )
    assert done.stdout.splitlines() == ["0 True"] * 3 + ["13 13"]
