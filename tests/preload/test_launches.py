"""A launch from the stand-in PyTorch, through the real library, to the stand-in driver."""

import pytest

ENTRY_POINTS = ["__cudaLaunchKernel", "cudaLaunchKernel", "cudaLaunchKernelExC"]


@pytest.mark.parametrize("cuda", [12, 13])
def test_every_entry_point_substitutes_on_the_callers_stream(run_job, cuda):
    job = run_job(f"""
        torch = Torch(cuda={cuda})
        for name in {ENTRY_POINTS}:
            for suffix, stream_zero in ("", 0), ("_ptsz", STREAM_PER_THREAD):
                for stream in 0, 0x5000:
                    assert torch.transpose(entry_point=name + suffix, stream=stream)
                    assert torch.library.standin_last_stream() == (stream or stream_zero)
    """)
    assert job.calls() == {"permute.trans": 12}
    assert job.stderr == ""


def test_each_rule_fires_with_the_right_result(run_job):
    job = run_job("""
        torch = Torch()
        x = counting(48, 300, 12).transpose(2, 0, 1)
        a = counting(12, 48, 300)
        out = np.zeros_like(a)
        torch.add(out, a, x, alpha=2)
        assert (out == a + 2 * x).all()
        torch.add(out, out, counting(300))
        assert (out == a + 2 * x + counting(300)).all()
        assert torch.transpose(1000, 8192 // 16)
    """)
    assert job.calls() == {"permute.gather": 1, "permute.rows": 1, "permute.trans": 1}


def test_overlap_is_judged_on_every_call(run_job):
    job = run_job("""
        torch = Torch()
        x = counting(96, 96)
        assert torch.copy(np.zeros_like(x), x.T).startswith("shunt_")
        assert torch.copy(x, x.T) == COPY_KERNEL
        wide = counting(96, 128)
        assert torch.copy(wide[:, :64], wide[:, 64:]).startswith("shunt_")
        assert torch.copy(wide[:, :64], wide[:, 32:96]) == COPY_KERNEL
    """)
    assert job.reasons() == {"overlap"}


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("assert not Torch(version='3.9.0').transpose()", "framework_version"),
        ("assert not Torch(version='unknown').transpose()", "framework_version"),
        ("assert not Torch(name='extension.so').transpose()", "no_rule"),
        (
            "assert not Torch().transpose(entry_point='cudaLaunchKernelExC', attributes=1)",
            "launch_attributes",
        ),
        ("assert Torch().launch('other_kernel') == 'other_kernel'", "no_rule"),
        ("Torch().launch(COPY_KERNEL, [bytes(4), bytes(544)])", "unknown_layout"),
        (
            "t = Torch(); t.library.standin_new_context(b'NVIDIA A100', 80)\n"
            "assert not t.transpose()",
            "unmeasured",
        ),
    ],
)
def test_a_forwarded_launch_is_reported_with_its_reason(run_job, source, reason):
    job = run_job(source)
    assert job.calls() == {}
    assert job.reasons() == {reason}


def test_parameters_that_contradict_each_other_are_forwarded(run_job):
    job = run_job("""
        torch = Torch()
        x, out = counting(96, 80).T, np.zeros((80, 96), np.float32)
        good = strided_closure([out, x], b"")

        def launch(closure=good, count=x.size, grid=x.size // 256, block=128):
            parameters = [struct.pack("i", count), closure]
            vendor = lambda _: np.copyto(out, x)
            return torch.launch(COPY_KERNEL, parameters, (grid, 1, 1), (block, 1, 1), vendor=vendor)

        rank, divisor, multiplier, shift, stride = 0, 4, 8, 12, 304
        for place in rank, divisor, multiplier, shift, stride:
            flipped = good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :]
            assert launch(flipped) == COPY_KERNEL
        assert launch(count=x.size - 1) == launch(grid=31) == launch(block=256) == COPY_KERNEL
        assert launch().startswith("shunt_")
    """)
    assert job.reasons() == {"unknown_layout"}


def test_small_launches_are_left_alone(run_job):
    job = run_job("assert not Torch().transpose()", SHUNT_MIN_BYTES="")
    assert job.reasons() == {"too_small"}


def test_a_shape_first_seen_under_capture_is_substituted(run_job):
    job = run_job("""
        torch = Torch()
        assert torch.transpose(130, 80)
        torch.library.standin_set_capturing(ctypes.c_void_p(0x5000), True)
        assert torch.transpose(stream=0x5000)
        assert torch.library.standin_capture_violations() == 0
    """)
    assert job.calls() == {"permute.trans": 2}


def test_kernels_are_not_loaded_under_capture(run_job):
    job = run_job("""
        torch = Torch()
        torch.library.standin_set_capturing(ctypes.c_void_p(0x5000), True)
        assert not torch.transpose(stream=0x5000)
        assert torch.transpose(stream=0x6000)
        assert torch.library.standin_capture_violations() == 0
    """)
    assert job.calls() == {"permute.trans": 1}


def test_a_new_context_gets_its_own_kernels(run_job):
    job = run_job("""
        torch = Torch()
        for _ in range(3):
            assert torch.transpose()
            torch.library.standin_new_context(b"NVIDIA H200", 90)
    """)
    assert job.calls() == {"permute.trans": 3}


def test_the_first_launch_of_a_thread_with_no_context_is_substituted(run_job):
    job = run_job("""
        torch = Torch()
        ctypes.CDLL("libcuda.so.1").cuCtxSetCurrent(None)
        assert torch.transpose()
    """)
    assert (job.calls(), job.reasons()) == ({"permute.trans": 1}, set())


def test_counts_from_threads_that_have_exited_are_kept(run_job):
    job = run_job("""
        from concurrent.futures import ThreadPoolExecutor
        torch = Torch()
        assert torch.transpose()
        for _ in range(3):
            with ThreadPoolExecutor(8) as pool:
                assert all(pool.map(torch.transpose, range(130, 170)))
    """)
    assert job.calls() == {"permute.trans": 121}


def test_a_forked_child_forwards_and_leaves_no_record(run_job):
    job = run_job("""
        import os, sys
        torch = Torch()
        assert torch.transpose()
        if os.fork() == 0:
            sys.exit(torch.transpose())
        assert os.wait()[1] == 0
        assert torch.transpose()
    """)
    assert job.calls() == {"permute.trans": 2}
    assert len(list(job.directory.glob("*.json"))) == 1
