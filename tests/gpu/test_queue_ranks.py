"""Two NCCL ranks, with stock's results and no hang."""

import re
import signal

import pytest
from queue_support import Outcome, build_extension

TRAINING = ["ddp", "fsdp", "pipeline"]
SWITCHING = [f"{name}_switching" for name in TRAINING]
# NCCL lets two ranks share a GPU if each claims a host of its own.
LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}
PROMPT_WATCHDOG = {"TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC": "100", "TORCH_NCCL_PROPAGATE_ERROR": "0"}


@pytest.fixture(scope="module")
def pairs(start, tmp_path_factory):
    def start_pair(arm, *parts):
        folder = tmp_path_factory.mktemp("ranks")
        (folder / "control").write_text("default")
        variables = {"SHUNT_CONTROL": str(folder / "control"), "SHUNT_LOG": "info"}
        variables |= LOOPBACK | PROMPT_WATCHDOG
        job = "queue_ranks.py", build_extension(), folder / "store"
        return [
            start(arm, *job, rank, *parts, NCCL_HOSTID=f"host{rank}", **variables)
            for rank in range(2)
        ]

    runs = {"train": [*TRAINING, "late", *SWITCHING], "death": ["death"]}
    scripts = {
        (run, arm): start_pair(arm, *runs[run]) for run in runs for arm in ("stock", "exact")
    }
    return {key: [Outcome(script) for script in pair] for key, pair in scripts.items()}


@pytest.mark.parametrize("part", TRAINING + SWITCHING)
def test_losses_are_stocks(pairs, part):
    for stock, shunt in zip(pairs["train", "stock"], pairs["train", "exact"], strict=True):
        assert len(set(stock[part])) == len(stock[part])
        assert shunt[part] == stock[part]


def test_both_ranks_were_queued_and_followed_the_control_file(pairs):
    for shunt in pairs["train", "exact"]:
        shunt.assert_was_queued(least=500)
        changes = re.findall("the control file now says .*(off|exact|observe)", shunt.output)
        assert len(changes) >= 9 and len(set(changes)) == 3, shunt.output[-6000:]


def test_both_ranks_fused_their_optimisers(pairs):
    for shunt in pairs["train", "exact"]:
        assert shunt.script.substituted()["fuse.foreach"] > 0


def test_a_late_rank_holds_the_other_up_and_no_more(pairs):
    for stock, shunt in zip(pairs["train", "stock"], pairs["train", "exact"], strict=True):
        assert shunt["late"] == stock["late"]
    assert pairs["train", "exact"][0]["was_held_up"]
    assert pairs["train", "exact"][0].queued() > 30_000


def test_when_a_rank_dies_the_watchdog_ends_the_other(pairs):
    for arm in "stock", "exact":
        survivor, dead = pairs["death", arm]
        assert dead.status == -signal.SIGKILL, dead.output[-6000:]
        assert survivor.status == -signal.SIGABRT, survivor.output[-6000:]
        assert "watchdog" in survivor.output.lower()
    assert pairs["death", "exact"][0]["launcher_ns"] > 0
