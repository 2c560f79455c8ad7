"""The profile, from timed launches to the report. Stand-in kernels say how long they take."""

import json

import pytest
from commands import only_record, python, shunt, shunt_json
from sample_records import record, write

JOB = """
import time
def kernel(name, ms, **how):
    job.launch(name, vendor=lambda _: job.spend(ms), **how)
def step():
    for _ in range(4):
        kernel("nvjet_tst_128x256", 1.5)
    kernel("softmax_backward", 1)
    kernel("ncclDevKernel_AllReduce", 3, stream=7)
    job.library.cuStreamSynchronize(None)
    extra()
    job.optimize()
    time.sleep(0.002)
def extra():
    pass
job.launch("first")
time.sleep(AGE)
"""


def run(folder, source="", age=0.5, steps=12, **variables):
    job = python(f"AGE = {age}\n{JOB}{source}\nfor _ in range({steps}): step()")
    shunt("run", "--dir", folder, *job, **variables)
    return only_record(folder)


def families(profile, key="ns"):
    return {row["family"]: row.get(key) for row in profile["families"]}


@pytest.mark.parametrize("mode", ["observe", "on"])
@pytest.mark.parametrize("blocking", ["0", "1"])
def test_families_busy_time_and_waits_are_those_of_one_step(tmp_path, mode, blocking):
    source = "def kernel(name, ms, **how): job.launch(name, **how)" if blocking == "0" else ""
    profile = run(tmp_path, source, SHUNT_MODE=mode, CUDA_LAUNCH_BLOCKING=blocking)["profile"]
    launches = families(profile, "launches")
    assert (launches["matmuls"], launches["collectives"], launches["softmax and loss"]) == (4, 1, 1)
    assert profile["has_launcher"] == (blocking == "0")
    if blocking == "1":
        assert families(profile)["matmuls"] == pytest.approx(6e6, rel=0.05)
        assert profile["busy_ns"] == pytest.approx(10e6, rel=0.05)
        assert profile["collective_ns"] == pytest.approx(3e6, rel=0.05)


def test_an_observed_plan_takes_the_place_of_its_launch(tmp_path):
    source = """
matrix = counting(96, 80).T
def extra():
    out = np.zeros(matrix.shape, np.float32)
    job.strided(COPY_KERNEL, [out, matrix], vendor=lambda _: job.spend(5))
"""
    profile = run(tmp_path, "from fake_torch import COPY_KERNEL" + source, SHUNT_MODE="observe")[
        "profile"
    ]
    before, after = (families(profile, key) for key in ("ns", "after_ns"))
    assert before["elementwise ops and copies"] == pytest.approx(5e6, rel=0.05)
    assert after["elementwise ops and copies"] < 1e4
    assert after["collectives"] == before["collectives"]
    assert before["matmuls"] < after["matmuls"] < 1.03 * before["matmuls"], "less runs between them"


REPLAYED = """
import ctypes
from fake_torch import COPY_KERNEL
matrix = counting(96, 80).T
out = np.zeros(matrix.shape, np.float32)
def copy():
    job.strided(COPY_KERNEL, [out, matrix], vendor=lambda _: job.spend(200))
def backward():
    kernel("softmax_backward", 2)
def wait():
    ctypes.CDLL("libcuda.so.1").cuStreamSynchronize(None)
def work(_=None):
    time.sleep(0.04)
def block(slow=ctypes.CFUNCTYPE(None, ctypes.c_void_p)(work)):
    ctypes.CDLL("libcuda.so.1").cuLaunchHostFunc(None, slow, None)
def step():
    for part in ORDER:
        globals()[part]()
    job.optimize()
"""


@pytest.mark.parametrize(
    ("order", "idles_before", "idles_after"),
    [
        ("copy block backward", False, False),
        ("copy work backward", False, True),
        ("copy work wait backward", False, True),
        ("copy wait work backward", True, True),
        ("copy backward wait work", True, True),
    ],
)
def test_a_replay_has_the_hosts_own_work_and_its_waits(tmp_path, order, idles_before, idles_after):
    """Shunt would take away the kernel of 200 ms, behind which the host's work can hide."""
    source = f"ORDER = {order.split()}{REPLAYED}"
    profile = run(tmp_path, source, age=2, steps=9, SHUNT_MODE="observe")["profile"]
    assert (profile["replay_ns"] > 217e6) == idles_before
    assert (profile["replay_after_ns"] > 17e6) == idles_after
    assert profile["waits"] == ("wait" in order)


def test_the_profile_is_that_of_a_usual_step_even_if_the_timed_ones_are_small(tmp_path):
    source = """
sizes = iter([1, 1, 1, 0.6, 1] * 4)
def step():
    size = next(sizes)
    job.allocate(int(size * 1e9))
    kernel("softmax_backward", 10 * size)
    job.optimize()
"""
    profile = run(tmp_path, source, age=3, steps=20)["profile"]
    assert profile["busy_ns"] == pytest.approx(10e6, rel=0.05)
    assert families(profile)["softmax and loss"] == pytest.approx(10e6, rel=0.05)


def test_the_profile_stays_within_a_hundredth_of_the_jobs_time(tmp_path):
    many = "def extra():\n    for _ in range(3000): job.launch('small')"
    assert "profile" not in run(tmp_path / "young", many, age=0, steps=5, CUDA_LAUNCH_BLOCKING="0")
    old = run(tmp_path / "old", "def kernel(name, ms, **how): job.launch(name)", steps=200)
    assert 8 <= old["profile"]["steps"] <= 12
    assert old["profile"]["cost_ns"] <= 1e7 * (old["updated"] - old["started"] + 2)


def test_nothing_is_timed_while_off_or_under_shunt_ab(tmp_path):
    assert "profile" not in run(tmp_path / "ab", SHUNT_AB_WINDOW="2")
    (tmp_path / "control").write_text("off")
    assert "profile" not in run(tmp_path / "off", SHUNT_CONTROL=tmp_path / "control")


def profiled(job, step_ms, parts, mode="observe", **fields):
    """Each part is a family with its ms before and after. Every ms of it is ten launches."""
    rows = [
        {
            "family": name,
            "ns": ms * 10**6,
            "launches": 10 * ms,
            "after_ns": after * 10**6,
            "after_launches": 10 * after,
        }
        for name, (ms, after) in parts.items()
    ]
    profile = {
        "step_ns": step_ms * 10**6,
        "busy_ns": sum(row["ns"] for row in rows),
        "families": rows,
    }
    profile["replay_ns"] = profile["step_ns"]
    profile["replay_after_ns"] = profile["step_ns"] - sum(r["ns"] - r["after_ns"] for r in rows)
    profile |= {"launch_ns": 5000, "has_launcher": True} | fields.pop("profile", {})
    return record(job=job, mode=mode, profile=profile, **fields)


KERNELS = {"matmuls": (60, 60), "elementwise ops and copies": (38, 13)}


def test_jobs_rank_by_gpu_hours_and_say_what_they_wait_for(tmp_path):
    write(
        tmp_path,
        profiled("kernels", 100, KERNELS, possible_ns=10**15),
        profiled("large", 100, {"matmuls": (98, 88)}),
        profiled("large", 100, {"matmuls": (98, 88)}, rank=7),
        profiled("host", 100, {"matmuls": (15, 14)}, profile={"replay_after_ns": 80 * 10**6}),
        profiled("pinned", 100, {"matmuls": (15, 5)}, profile={"replay_after_ns": 105 * 10**6}),
        profiled("network", 100, {"collectives": (98, 98)}, profile={"collective_ns": 50 * 10**6}),
    )
    rows = {row["job"]: row for row in shunt_json("report", tmp_path)["jobs"]}
    assert list(rows)[:3] == ["large", "kernels", "host"]
    assert {job: round(row["predicted_speedup"], 2) for job, row in rows.items()} == {
        "kernels": 1.33,
        "large": 1.11,
        "host": 1.25,
        "pinned": 0.95,
        "network": 1,
    }
    assert rows["large"]["gpu_hours_per_day"] == pytest.approx(8 * 24 * 0.1, rel=0.05)
    assert [rows[job]["waits_for"] for job in ("kernels", "host", "network")] == [
        "its kernels",
        "its host",
        "its collectives",
    ]
    assert "matmuls 60%, elementwise ops and copies 38%" in shunt("report", tmp_path).stdout


@pytest.mark.parametrize(("replay_ms", "after_ms"), [(96, 48 + 4), (102, 48 - 2)])
def test_a_prediction_starts_from_the_measured_step(tmp_path, replay_ms, after_ms):
    """An error of the replay is taken to be the same before and after."""
    replays = {"replay_ns": replay_ms * 10**6, "replay_after_ns": 48 * 10**6}
    write(tmp_path, profiled("job", 100, {"sums": (94, 40)}, profile=replays))
    (row,) = shunt_json("report", tmp_path)["jobs"]
    assert row["predicted_speedup"] == pytest.approx(100 / after_ms, abs=0.002)


def test_a_step_is_no_shorter_than_its_kernels_and_the_gaps_between_them(tmp_path):
    """The host ran ahead, so it saw a step of 90 ms. Each of 5,000 launches adds 1 us."""
    families = [{"family": "matmuls", "ns": 95 * 10**6, "launches": 5000}]
    write(tmp_path, profiled("ahead", 90, {"matmuls": (95, 95)}, profile={"families": families}))
    (row,) = shunt_json("report", tmp_path)["jobs"]
    assert row["busy_share"] == pytest.approx(95 / (95 + 5), abs=0.002)


def test_the_page_draws_each_step_before_and_after(tmp_path):
    write(
        tmp_path,
        profiled("seen", 100, KERNELS),
        profiled("sped", 80, {"matmuls": (78, 0)}, "on", saved_ns=2 * 10**8),
    )
    page = shunt("report", "--html", "-", tmp_path).stdout
    assert "elementwise ops and copies: 38.0 ms to 13.0 ms" in page
    assert "taken off by Shunt (estimate): 20.0 ms" in page and "ellipsis" not in page


@pytest.mark.parametrize(
    ("parts", "profile", "word", "ms"),
    [
        (
            {"changes of layout in cuDNN": (15, 15), "convolutions": (83, 83)},
            {},
            "channels_last",
            15,
        ),
        ({"f32 matmuls": (50, 50), "sums": (48, 48)}, {}, "set_float32_matmul_precision", 40),
        ({"attention without flash": (20, 20), "sums": (78, 78)}, {}, "padding mask", 12),
        ({"f32 matmuls": (20, 20)}, {"waits": 1}, "CUDA graphs", 80),
        ({"matmuls": (90, 90)}, {"waits": 6}, ".item()", 6),
    ],
)
def test_each_piece_of_advice_comes_with_its_figure(tmp_path, parts, profile, word, ms):
    write(tmp_path, profiled("slow", 100, parts, profile=profile), profiled("fine", 100, KERNELS))
    (advice,) = shunt_json("report", tmp_path)["advice"]
    assert (advice["job"], round(advice["step_saving_ns"] / 1e6)) == ("slow", ms)
    assert word in advice["advice"]


@pytest.mark.parametrize(
    "profile",
    [
        3,
        {"busy_ns": 5, "families": 7},
        {"busy_ns": 2**63 - 1, "families": [None, 1, {"family": "<b>", "ns": 2**63 - 1}]},
    ],
)
def test_an_odd_profile_does_no_harm(tmp_path, profile):
    write(tmp_path, record(mode="observe", profile=profile))
    assert json.loads(shunt("report", "--json", tmp_path).stdout)["totals"]["jobs"] == 1
    assert "<b>" not in shunt("report", "--html", "-", tmp_path).stdout


def test_a_prediction_is_finite_even_if_the_plans_leave_nothing(tmp_path):
    write(tmp_path, profiled("gone", 100, {"sums": (100, 0)}))
    assert 1 < shunt_json("report", tmp_path)["jobs"][0]["predicted_speedup"] < 100
