"""The launch queue: who issues a launch, when a call waits, and what becomes of errors."""

import os
import subprocess
from textwrap import dedent

import pytest
from conftest import Finished
from native import LIBRARY, ROOT, compile_c, compile_library, run

SOURCES = ROOT / "tests" / "preload" / "queue"
STANDINS = ROOT / "build" / "standin"
DRIVER = [STANDINS / "libcuda.so.1", f"-Wl,-rpath,{STANDINS}"]

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("queue")
    compile_library(folder / "library.so", SOURCES / "library.c", *DRIVER)
    return folder


@pytest.fixture
def job(run_job, folder):
    def start(source, **variables):
        defaults = {"CUDA_LAUNCH_BLOCKING": "0", "QUEUE_LIBRARY": str(folder / "library.so")}
        return run_job("from fake_queue import *\n" + dedent(source), **defaults | variables)

    return start


def small_library(folder, name, source, *flags):
    (folder / f"{name}.c").write_text(source)
    return compile_library(folder / name, folder / f"{name}.c", *flags)


def unqueued(done):
    why = done.report["jobs"][0].get("unqueued", "")
    notes = [row["note"] for row in done.report["notes"]]
    assert notes == [f"launches are not queued: {why}"] * bool(why)
    return why


@pytest.mark.parametrize("mode", ["on", "exact"])
def test_all_but_a_kernels_first_launch_are_queued(job, mode):
    done = job("assert launcher_is_in_use() and ran_here()[0]", SHUNT_MODE=mode)
    assert (done.queued(), done.stderr, unqueued(done)) == (49, "", "")
    assert done.report["totals"]["forwarded"] == 50 and done.report["totals"]["substituted"] == 0


TRANSFERS = """
    def allocate():
        address = c_ulong()
        assert not driver.cuMemAlloc_v2(ctypes.byref(address), 64)
        return address.value

    def fill(target, value, size):
        return driver.cuMemsetD8Async(c_ulong(target), value, c_ulong(size), None)

    def copy(target, source, size):
        return driver.cuMemcpyDtoDAsync_v2(c_ulong(target), c_ulong(source), c_ulong(size), None)

    a, b = allocate(), allocate()
    assert not (launch() or fill(a, 0, 64) or copy(b, a, 1))
"""


def test_transfers_of_new_sizes_in_known_allocations_are_queued(job):
    done = job(f"""{TRANSFERS}
    for start in range(1, 21):
        assert not (fill(a + start, start, 64 - start) or copy(b + start, a + start, 64 - start))
    assert not library.synchronize(None)
    assert list(ctypes.string_at(b, 64)) == [min(place, 20) for place in range(64)]
    """)
    assert done.queued() == 40


def test_a_transfer_outside_what_the_driver_accepted_is_not_queued(job):
    done = job(f"""{TRANSFERS}
    refused = fill(a + 1, 0, 64), copy(b + 1, a, 64), copy(b, a + 1, 64), copy(b + 8, a + 8, -1)
    assert refused == (1,) * 4
    assert not (copy(a, b, 8) or copy(allocate(), a, 8) or fill(b, 0, 8))
    assert not (driver.cuMemFree_v2(c_ulong(allocate())) or copy(b, a, 9))
    """)
    assert (done.queued(), done.stderr) == (0, "")


def test_the_launcher_decodes_and_substitutes(job):
    done = job("""
        torch = Torch()
        source = counting(96, 80).T
        outs = [np.zeros(source.shape, np.float32) for _ in range(4)]
        for out in outs:
            torch.copy(out, source)
        library.synchronize(None)
        assert all((out == source).all() for out in outs)
    """)
    assert done.calls() == {"permute.trans": 4, "launch.queue": 3}


def test_observe_launches_at_once_and_counts_later(job):
    source = "torch = Torch()\nassert not any(torch.transpose() for _ in range(4))"
    done = job(source, SHUNT_MODE="observe")
    assert done.calls("observed") == {"permute.trans": 4, "launch.queue": 3}
    assert done.calls() == {}


@pytest.mark.parametrize(
    ("variables", "why"),
    [
        ({"SHUNT_MODE": "off"}, ""),
        ({"SHUNT_DISABLE": "launch"}, ""),
        ({"CUDA_LAUNCH_BLOCKING": "1"}, "CUDA_LAUNCH_BLOCKING is set"),
    ],
)
def test_the_queue_can_be_switched_off(job, variables, why):
    done = job("launch(times=3)\nassert all(ran_here())", **variables)
    assert (done.queued(), done.stderr, unqueued(done)) == (0, "", why)


def test_the_kill_switch_keeps_the_order(job, tmp_path):
    source = """
        block_the_launcher()
        Path(os.environ["SHUNT_CONTROL"]).write_text("mode=off")
        wait_for_record('"mode":"off"')
        thread = in_thread(lambda: launch(3))
        time.sleep(0.1)
        gate_is_shut.value = False
        thread.join()
        assert logged() == [1, 2, 3]
    """
    assert job(source, SHUNT_CONTROL=str(tmp_path / "control")).queued() >= 2


@pytest.mark.parametrize(
    ("variables", "asked"),
    [
        ({}, 6),
        ({"SHUNT_MODE": "observe"}, 6),
        ({"SHUNT_MODE": "off"}, 600),
        ({"SHUNT_DISABLE": "launch"}, 600),
    ],
)
def test_the_current_device_follows_the_context_with_few_questions_to_the_runtime(
    job, variables, asked
):
    source = """
        torch, contexts = Torch(), []
        for device in 0, 3:
            driver.standin_new_context(b"NVIDIA H100", 90)
            driver.standin_set_device(device)
            contexts.append((device, context := c_void_p()))
            assert driver.cuCtxGetCurrent(ctypes.byref(context)) == 0
            launch(times=3)
        asked = c_int.in_dll(torch.library, "standin_device_questions")
        before = asked.value
        for device, context in contexts * 3:
            assert driver.cuCtxSetCurrent(context) == 0
            assert {torch.library.torch_device() for _ in range(100)} == {device}
        print(asked.value - before)
    """
    assert int(job(source, **variables).stdout) == asked


def test_an_unmeasured_gpu_has_no_queue(job):
    source = "driver.standin_new_context(b'NVIDIA A100', 80)\nlaunch(times=3)"
    assert (job(source).queued(), job(source, SHUNT_ENABLE="launch.queue").queued()) == (0, 2)


def test_pinned_to_one_core_the_caller_issues_launches_in_batches(job):
    source = """
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        driver.standin_set_events_pending(True)
        launch(times=400)
        behind = [launch() or number + 1 - len(logged()) for number in range(400, 800)]
        assert 8 < max(behind) <= 64 and sum(ran_here()) > 400, behind
        library.synchronize(None)
        launch()
        assert len(logged()) == 801, "a batch starts small after a barrier"
        launch(times=300)
        wait_until(lambda: len(logged()) == 1101)
    """
    assert job(source, SHUNT_SPARE_CORE="auto").queued() == 1100


def test_with_no_spare_core_and_an_idle_gpu_launches_go_straight_to_the_driver(job):
    source = """
        launch(times=400)
        for number in range(400, 800):
            launch()
            assert len(logged()) == number + 1
        driver.standin_set_events_pending(True)
        launch(times=1000)
        library.synchronize(None)
        assert len(logged()) == 1800
    """
    assert 500 < job(source, SHUNT_SPARE_CORE="off").queued() < 1000


# The first copy proves the site. Each size is then copied three times.
BACKLOG = """
    driver.standin_set_events_pending({is_busy})
    torch = Torch()
    sources = [counting(64, 64).T] + [counting(160, 128).T, counting(64, 64).T] * 3
    outs = [np.zeros(source.shape, np.float32) for source in sources]
    for out, source in zip(outs, sources):
        torch.copy(out, source)
        for _ in range(600 if out is outs[0] else 1):
            torch.launch("gemm", [b"1234"])
    library.synchronize(None)
"""


@pytest.mark.parametrize(("is_busy", "read"), [(True, 7), (False, 4)])
def test_observe_reads_only_large_launches_while_the_gpu_waits_for_the_host(job, is_busy, read):
    done = job(BACKLOG.format(is_busy=is_busy), SHUNT_MIN_BYTES="8192", SHUNT_MODE="observe")
    assert done.calls("observed") == {"permute.trans": read, "launch.queue": 611}


def test_a_launcher_that_loses_its_core_stands_back(job, tmp_path):
    """A barrier also makes the caller issue launches, so the job waits for the log's line too."""
    log = tmp_path / "log"
    job(
        """
        log = Path(os.environ["LOG_FILE"])
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), 2)
        launch(times=2)
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), [min(os.sched_getaffinity(0))])

        def launches_here():
            for _ in range(200):
                launch()
                sum(range(2000))
            return sum(ran_here()[-200:]) > 150

        wait_until(lambda: launches_here() and "no core is spare" in log.read_text())
        """,
        LOG_FILE=str(log),
        SHUNT_LOG="debug",
        SHUNT_SPARE_CORE="auto",
    )
    assert "no core is spare" in log.read_text()


def test_an_idle_launcher_is_never_woken(job):
    job("""
        launch(times=100)
        (launcher,) = (path for path in Path("/proc/self/task").iterdir()
                       if wait_until(lambda: len(logged()) == 100) >= 0
                       and (path / "comm").read_text() == "shunt-launcher\\n")

        def stays_asleep():
            before = (launcher / "status").read_text().split("voluntary", 1)[1]
            time.sleep(0.3)
            status = (launcher / "status").read_text()
            return "(sleeping)" in status and status.endswith(before)

        wait_until(stays_asleep, 5)
    """)


def test_a_full_queue_makes_the_caller_wait(job):
    job("""
        thread = in_thread(lambda: (block_the_launcher(), launch(2, times=20000)))
        wait_until(lambda: launches_returned.value > 200)
        time.sleep(0.2)
        assert launches_returned.value < 2000
        gate_is_shut.value = False
        thread.join()
        assert library.synchronize(None) == 0 and logged() == [1] + [2] * 20001
    """)


def test_a_proxy_thread_goes_ahead_of_a_blocked_launcher(job):
    """The GPU may be waiting for these calls, so they must not wait for the GPU."""
    job("""
        def proxy():
            memory, event = c_void_p(), c_void_p()
            assert not driver.cuMemAlloc_v2(ctypes.byref(memory), 64)
            assert not driver.cuEventCreate(ctypes.byref(event), 0)
            for _ in range(3):
                assert not driver.cuMemsetD8Async(memory, 0, 64, SIDE_STREAM)
                assert not launch(9, SIDE_STREAM)
                assert not driver.cuEventRecord(event, SIDE_STREAM)
                assert not driver.cuEventQuery(event)
                assert not driver.cuStreamSynchronize(SIDE_STREAM)
            assert logged()[-3:] == [9] * 3
            done.append(True)

        def other_gpu():
            driver.standin_new_context(b"NVIDIA H100", 90)
            driver.standin_set_device(1)
            assert not launch(8, times=3) and not driver.cuCtxSynchronize_v2(None)
            assert logged()[-3:] == [8] * 3
            done.append(True)

        done = []
        assert goes_ahead(proxy) and goes_ahead(other_gpu) and len(done) == 2
    """)


def test_a_call_that_may_depend_on_the_queue_waits_however_long(job):
    job("""
        def on_gpu(device, call):
            new_context = lambda: driver.standin_new_context(b"NVIDIA H100", 90)
            return lambda: (new_context(), driver.standin_set_device(device), call())

        free = lambda: driver.cuMemFree_v2(None)
        assert waits_for_the_queue(lambda: launch(3))
        assert logged() == [1, 2, 3]
        assert waits_for_the_queue(lambda: driver.cuStreamSynchronize(BLOCKING_STREAM))
        assert waits_for_the_queue(driver.cuCtxSynchronize)
        assert waits_for_the_queue(free) and waits_for_the_queue(on_gpu(1, free))
        assert waits_for_the_queue(on_gpu(0, driver.cuCtxSynchronize))
        assert waits_for_the_queue(on_gpu(1, lambda: driver.cuCtxSynchronize_v2(c_void_p(1))))

        block_the_launcher(SIDE_STREAM)
        in_thread(lambda: (time.sleep(0.1), setattr(gate_is_shut, "value", False)))
        assert not driver.cuStreamSynchronize(OTHER_STREAM) and not gate_is_shut.value
    """)


def test_every_way_to_a_function_is_a_barrier(job):
    done = job("""
        Future = ctypes.CFUNCTYPE(c_int, c_void_p, ctypes.c_double, *[ctypes.c_long] * 6)
        name, address, total = b"cuFutureFunction", c_void_p(), ctypes.c_double()
        driver.cuGetProcAddress_v2(name, ctypes.byref(address), 13000, ctypes.c_uint64(0), None)
        scopes = driver._handle, 0, -1
        for found in address.value, *(library.look_up(c_void_p(scope), name) for scope in scopes):
            call = lambda: Future(found)(ctypes.byref(total), 0.5, 1, 2, 3, 4, 5, 6)
            assert waits_for_the_queue(call)
        assert total.value == 4 * 21.5
        assert waits_for_the_queue(lambda: library.synchronize(None))
    """)
    assert unqueued(done) == ""


TABLE = """
    def table(id):
        slots = ctypes.POINTER(c_void_p)()
        assert driver.cuGetExportTable(ctypes.byref(slots), id.ljust(16)) == 0
        return slots
"""


def test_a_function_in_a_private_table_is_a_barrier(job):
    source = """
        size, function, data = table(b"sized")[:3]
        assert (size, data) == (24, table(bytes.fromhex("c693336e1121df11a8c368f355d89593"))[1])
        total = ctypes.c_double()
        call = ctypes.CFUNCTYPE(c_int, c_void_p, ctypes.c_double, *[ctypes.c_long] * 6)(function)
        assert waits_for_the_queue(lambda: call(ctypes.byref(total), 0.5, 1, 2, 3, 4, 5, 6))
        assert total.value == 21.5
    """
    assert unqueued(job(dedent(TABLE) + dedent(source))) == ""


def test_a_private_table_that_cannot_be_copied_ends_the_queue(job):
    done = job(dedent(TABLE) + "table(b'unsized')\nassert not launcher_is_in_use()")
    assert unqueued(done).endswith("uses a private table of the driver's that Shunt cannot watch")


FUTURE = "int cuFutureFunction(void); int call(void) { return cuFutureFunction(); }"


@pytest.mark.parametrize(
    ("source", "mode", "why"),
    [
        (FUTURE, 0, "late.so calls cuFutureFunction, which is newer than this Shunt"),
        ("", os.RTLD_DEEPBIND, "late.so was loaded with RTLD_DEEPBIND, which hides its calls"),
    ],
    ids=["newer function", "bound deeply"],
)
def test_a_library_that_could_go_around_ends_the_queue(job, tmp_path, source, mode, why):
    late = small_library(tmp_path, "late.so", source, *DRIVER)
    done = job(f"""
        block_the_launcher()
        in_thread(lambda: (time.sleep(0.1), setattr(gate_is_shut, "value", False)))
        ctypes.CDLL(None).dlopen({bytes(late)}, {mode | os.RTLD_NOW})
        assert logged() == [1, 2]
        assert not launcher_is_in_use()
    """)
    assert done.queued() and unqueued(done) == why


TRACER = """
#include <dlfcn.h>
typedef int Launch(long, long, long, long, long, long, long, long, long, long, long);
int seen;
int cuLaunchKernel(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
                   long k) {
    seen++;
    Launch *real = dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), "cuLaunchKernel");
    return real(a, b, c, d, e, f, g, h, i, j, k);
}
"""


def test_another_preload_misses_no_launch(job, tmp_path):
    tracer = small_library(tmp_path, "tracer.so", TRACER)
    source = "launch(times=3)\nassert c_int.in_dll(ctypes.CDLL(None), 'seen').value == 3"
    done = job(source, LD_PRELOAD=f"{LIBRARY} {tracer}")
    assert unqueued(done) == "tracer.so also intercepts launches, and would miss queued ones"


def test_another_hook_on_dlsym_ends_the_queue(job, tmp_path):
    rival = compile_library(tmp_path / "rival.so", SOURCES.parent / "loader" / "lookups.c")
    for preload in f"{LIBRARY} {rival}", f"{rival} {LIBRARY}":
        done = job("launch(times=3)\nassert all(ran_here())", LD_PRELOAD=preload)
        assert unqueued(done) == "rival.so also hooks dlsym, and may hide calls"


CUPTI = """
int cuptiActivityEnable(int kind) { return 0; }
int cuptiActivityDisable(int kind) { return 0; }
"""


def test_under_a_profiler_the_jobs_thread_launches(job, tmp_path):
    cupti = small_library(tmp_path, "libcupti.so.13", CUPTI)
    job(f"""
        cupti = ctypes.CDLL({str(cupti)!r})
        launch(times=20)
        cupti.cuptiActivityEnable(10), cupti.cuptiActivityEnable(3), cupti.cuptiActivityEnable(4)
        assert len(logged()) == 20
        cupti.cuptiActivityDisable(3)
        assert not launcher_is_in_use()
        cupti.cuptiActivityDisable(10)
        assert launcher_is_in_use()
    """)


def test_a_kernel_past_the_tables_limit_is_refused_as_in_stock(job):
    done = job("""
        driver.standin_add_kernel.restype = c_void_p
        number = c_int(-1)
        arguments, sizes = (c_void_p * 1)(ctypes.addressof(number)), (ctypes.c_size_t * 1)(4)
        start = lambda size: driver.cuLaunchKernel(kernel, *[1] * 6, size, None, arguments, None)
        for _ in range(16_400):
            kernel = c_void_p(driver.standin_add_kernel(b"one of many", 1, sizes))
            assert start(0) == 0
        assert driver.cuFuncSetAttribute(kernel, 8, 60_000) == start(60_000) == start(60_000) == 0
        assert driver.cuFuncSetAttribute(kernel, 8, 50_000) == 0 and start(60_000) == 1
    """)
    assert done.stderr == "" and "other" in {row["name"] for row in done.report["kernels"]}


def test_a_lost_launch_fails_the_job_until_its_context_ends(job):
    done = job("""
        launch(times=2)
        assert library.synchronize(None) == 0
        driver.standin_fail_launch(701, False)
        launch(3, times=2)
        assert [library.synchronize(None), launch(), driver.cuCtxSynchronize()] == [701] * 3
        assert logged() == [1, 1]
        assert driver.cuDevicePrimaryCtxReset_v2(0) == launch(4, times=2) == 0
        assert library.synchronize(None) == 0 and logged() == [1, 1, 4, 4]
    """)
    assert "a queued call failed with CUDA error 701" in done.stderr


def test_a_fault_on_the_device_reaches_the_job_as_the_drivers_own(job):
    done = job("""
        launch()
        driver.standin_fail_launch(710, True)
        wait_until(lambda: launch() == 710)
        assert library.synchronize(None) == 710
    """)
    assert done.stderr == "" and done.queued() >= 1


def test_a_forked_child_does_not_wait_for_its_parents_queue(job):
    job("""
        block_the_launcher()
        if os.fork() == 0:
            os._exit(library.synchronize(None) or launch())
        assert os.wait()[1] == 0
        gate_is_shut.value = False
    """)


def test_exit_does_not_wait_for_ever(job):
    assert job("block_the_launcher()").report["jobs"][0]["unfinished"] == 0


@pytest.mark.parametrize("injector", ["driver.standin", "ctypes.CDLL(None).scarce_memory"])
def test_each_internal_call_fails_in_turn(job, tmp_path, injector):
    """Each turn is a child in which Shunt starts afresh."""
    scarce = compile_library(tmp_path / "scarce.so", SOURCES.parent / "abuse" / "scarce_memory.c")
    source = f"""
        fail_after = {injector}_fail_after
        memory = ctypes.create_string_buffer(1)

        def play(calls):
            fail_after(ctypes.c_long(calls))
            for number in range(4):
                assert launch(number) == driver.cuMemsetD8Async(memory, number, 1, None) == 0
            driver.cuMemFree_v2(None)
            assert logged() == [0, 1, 2, 3] and memory.raw == bytes([3])
            return 100 + (fail_after(ctypes.c_long(-1)) >= 0)

        calls, status = 0, 100
        while status == 100:
            if not os.fork():
                os._exit(play(calls))
            calls, status = calls + 1, os.waitstatus_to_exitcode(os.wait()[1])
        assert status == 101 and calls > 10, (status, calls)
    """
    job(source, LD_PRELOAD=f"{LIBRARY} {scarce}", SHUNT_DIR="")


@pytest.fixture(scope="module")
def programs(folder):
    sources = [SOURCES / "programs.c", STANDINS / "libcudart.so.13", *DRIVER]
    return compile_c(folder / "programs", "-O1", *sources)


def share_queued(folder):
    report = Finished("", "", folder)
    return report.queued() / report.report["totals"]["forwarded"]


@pytest.mark.parametrize("spare_core", ["on", "off"])
def test_random_programs_see_the_same_queued_and_not(programs, tmp_path, spare_core):
    seeds = ["0", "60"] if spare_core == "on" else ["1000", "20"]
    expected = run(programs, *seeds)
    assert len(set(expected.split())) > 50 and expected.count("the last launch ran") == 2
    variables = {"SHUNT_DIR": str(tmp_path), "SHUNT_SPARE_CORE": spare_core}
    assert run(programs, *seeds, preload=[LIBRARY], **variables) == expected
    assert share_queued(tmp_path) > 0.3


@pytest.mark.parametrize(("mode", "spare_core"), [("on", "off"), ("observe", "on")])
def test_random_programs_see_the_same_while_the_gpu_waits(programs, tmp_path, mode, spare_core):
    """Most launches then take the shortcut, and each is still counted once."""
    counts = []
    for idle in {"GPU_IS_IDLE": "1"}, {}:
        folder = tmp_path / str(len(counts))
        variables = {"SHUNT_DIR": str(folder), "SHUNT_MODE": mode, "SHUNT_SPARE_CORE": spare_core}
        seen = run(programs, "3000", "12", preload=[LIBRARY], **variables, **idle)
        counts.append(Finished("", "", folder).report["totals"]["forwarded"])
        assert seen == run(programs, "3000", "12")
    assert counts[0] == counts[1] > 1000


def test_random_programs_notice_a_missing_barrier(programs):
    faulty = {
        "LD_PRELOAD": str(ROOT / "build" / "faults" / "unordered.so"),
        "SHUNT_SPARE_CORE": "on",
    }
    done = subprocess.run([programs, "1", "1"], env=faulty, capture_output=True, timeout=60)
    assert done.stdout.decode() != run(programs, "1", "1")


@pytest.mark.parametrize(("mode", "spare_core"), [("on", "on"), ("on", "off"), ("observe", "on")])
def test_the_queue_has_no_race(programs, folder, tmp_path, mode, spare_core):
    sources = [SOURCES / "programs.c", STANDINS / "libcudart.so.13", *DRIVER]
    flags = ["-O1", "-g", "-fsanitize=thread", "-rdynamic"]
    sanitized = compile_c(folder / "sanitized", *flags, *sources)
    variables = {
        "SHUNT_DIR": str(tmp_path),
        "SHUNT_MODE": mode,
        "TSAN_OPTIONS": "die_after_fork=0",
        "SHUNT_SPARE_CORE": spare_core,
    }
    preload = ROOT / "build" / "tsan" / "libshunt.so"
    seen = run("setarch", "-R", "env", f"LD_PRELOAD={preload}", sanitized, "2000", "6", **variables)
    assert seen == run(programs, "2000", "6")
    assert (
        Finished("", "", tmp_path).queued("observed" if mode == "observe" else "substituted") > 999
    )
