"""Neither a race nor an earlier capture decides whether a plan runs."""

import json

from conftest import UNFUSED


def test_every_call_gets_its_plan_and_the_same_bits(start):
    script = start("on", "streams_job.py", SHUNT_MIN_BYTES="", **UNFUSED)
    made = int(script.wait().split()[-1])
    substituted = script.substituted()
    assert substituted["matmul.pad"] == made
    assert substituted.get("reduce.tma", 0) + substituted.get("reduce.direct", 0) == made
    assert script.report()["notes"] == []


def test_every_one_of_24_graphed_blocks_gets_its_plans(start):
    script = start("on", "graphed_blocks_job.py", SHUNT_MIN_BYTES="")
    script.wait()
    report = script.report()
    assert report["notes"] == []
    assert not {"capturing", "no_memory"} & {row["name"] for row in report["reasons"]}
    warm_ups_and_capture = 4
    assert script.substituted()["reduce.tma"] >= 24 * warm_ups_and_capture


def test_graphs_are_edited_and_updated_as_in_stock(start):
    runs = [
        start(arm, "edited_graphs_job.py", SHUNT_MIN_BYTES="", **UNFUSED) for arm in ("stock", "on")
    ]
    stock, shunt = (json.loads(run.wait().splitlines()[-1]) for run in runs)
    assert shunt["rolls"] == stock["rolls"]
    ours, stocks = shunt["products"], stock["products"]
    assert [product["shape"] for product in ours] == [product["shape"] for product in stocks]
    assert not any(any(product["wrong"]) for product in ours)
    assert any(product["idle"] for product in ours)
    corrected = [product["shape"] for product in stocks if any(product["wrong"])]
    assert runs[1].substituted()["matmul.splitk_tail"] == len(corrected)
    assert any(status == 0 for _, status in corrected)
    # Each is two launches: the two warm-ups of the large roll, and PyTorch's own graph.
    rolls = (row for row in runs[1].report()["chosen"] if "piece=1" in row["op"])
    assert sum(row["substituted"] for row in rolls) == 3 * 2
    assert "repeated_capture" in {row["name"] for row in runs[1].report()["reasons"]}
