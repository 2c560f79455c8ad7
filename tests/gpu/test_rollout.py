"""`shunt ab`, the kill switch and the shadow checks in real jobs, which run side by side."""

import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from arms import LIBRARY, environment
from conftest import UNFUSED

pytestmark = pytest.mark.alone  # `shunt ab` gives no figure where other jobs make its steps uneven
SHUNT = LIBRARY.parent / "shunt"
RULES = {"permute.rows", "permute.gather", "permute.trans", "reduce.norm", "matmul.pad"}
# The jobs disturb each other's timing, so there are steps to spare.
AB_ORDER = "".join("AB"[(step // 2).bit_count() % 2] for step in range(96))


def torchrun(command, ranks, *arguments, **variables):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={port}", "--rdzv-id=ddp-test"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    return subprocess.Popen(
        [SHUNT, command, "--json", *launcher, Path(__file__).with_name("ddp_job.py"), *arguments],
        env=environment("stock", SHUNT_MIN_BYTES="0", **loopback, **UNFUSED, **variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """The command's result, and for each rank its substitutions in each step."""
    result, log = process.communicate(timeout=600)
    assert process.returncode == 0, log[-4000:]
    return json.loads(result), [json.loads(line) for line in re.findall(r"steps: (\[.*\])", log)]


@pytest.fixture(scope="module")
def jobs(start, tmp_path_factory):
    control = tmp_path_factory.mktemp("control") / "control"
    control.write_text("default")
    switch = ["--reentrant", "--switch-off", "4", SHUNT]
    rollout = {"SHUNT_CONTROL": str(control), "SHUNT_CANARY": "100%", "SHUNT_VERIFY": "10%"}
    wrong = {"LD_PRELOAD": str(LIBRARY.parent / "faults" / "libshunt.so")}
    return {
        "gloo": torchrun("ab", 2, "gloo", str(len(AB_ORDER))),
        "nccl": torchrun("run", 1, "nccl", "8", *switch, **rollout),
        "plain": start("on", "checked_job.py", **UNFUSED),
        "checked": start("on", "checked_job.py", SHUNT_VERIFY="100%", **UNFUSED),
        "wrong": start("on", "checked_job.py", SHUNT_VERIFY="2%", **wrong, **UNFUSED),
    }


def report(script):
    return json.loads(subprocess.check_output([SHUNT, "report", "--json", script.directory]))


def test_two_ranks_switch_together_and_only_between_steps(jobs):
    result, ranks = finish(jobs["gloo"])
    assert (result["method"], result["steps"], result["processes"]) == ("steps", len(AB_ORDER), 2)
    whole_step = ranks[0][-1]
    assert whole_step >= 6
    first = AB_ORDER.index("B")
    for steps in ranks:
        steps[first] = min(steps[first], whole_step)  # probation tries a large output in parts
    assert ranks == [[whole_step if arm == "B" else 0 for arm in AB_ORDER]] * 2


def test_a_switch_between_forward_and_recompute_waits_for_the_step(jobs):
    summary, (steps,) = finish(jobs["nccl"])
    assert steps[1] >= 6 and steps[1:] == [steps[1]] * 4 + [0] * 3
    (job,) = summary["jobs"]
    assert (job["job"], job["arm"], job["mode"], job["steps"]) == ("ddp-test", "canary", "off", 8)
    assert job["checked"] > 0 and job["mismatches"] == 0


def test_checking_every_call_finds_nothing_and_changes_no_bit(jobs):
    plain, checked = (re.findall("digest .*", jobs[name].wait()) for name in ("plain", "checked"))
    assert plain and plain == checked
    summary = report(jobs["checked"])
    print(summary["rules"], summary["notes"])
    assert summary["quarantined"] == []
    never_checked = "matmul.splitk_tail", "launch.queue"
    rules = {row["rule"]: row for row in summary["rules"] if row["rule"] not in never_checked}
    assert rules.keys() >= RULES
    # Neither the two captured calls nor a kernel's trial on probation is a shadow check.
    unchecked = {name: row["substituted"] - row["checked"] for name, row in rules.items()}
    assert not any(count for name, count in unchecked.items() if name.startswith("matmul."))
    assert all(row["checked"] >= row["substituted"] / 2 - 1 for row in rules.values())
    assert "disagreed" not in {row["name"] for row in summary["reasons"]}


def test_wrong_kernels_are_quarantined(jobs):
    log = jobs["wrong"].wait()
    quarantined = {row["rule"] for row in report(jobs["wrong"])["quarantined"]}
    print(quarantined)
    assert quarantined >= RULES
    assert log.count("shunt explain --device") == len(quarantined)
