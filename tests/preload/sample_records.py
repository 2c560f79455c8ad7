"""Version 1 records, spelt out apart from the writer: readers must take these for ever."""

import json
from pathlib import Path

PERMUTE = "permute shape=48x300x12 dims=2,0,1 dtype=f32"
LOGITS = "matmul m=16384 k=768 n=50257 dtype=bf16"


def op(line=PERMUTE, rule="permute.gather", plan="tile=128x12", calls=100, gain_ns=5000, mode="on"):
    count, gain = ("observed", "possible_ns") if mode == "observe" else ("substituted", "saved_ns")
    return {"op": line, "rule": rule, "plan": plan, count: calls, gain: calls * gain_ns}


def record(ops=None, **fields):
    ops = [op()] if ops is None else ops
    counts = ("substituted", "observed", "saved_ns", "possible_ns")
    rules = [
        {"rule": rule}
        | {key: sum(o.get(key, 0) for o in ops if o["rule"] == rule) for key in counts}
        for rule in sorted({o["rule"] for o in ops})
    ]
    return {
        "format": "shunt-record",
        "version": 1,
        "job": "1234",
        "rank": 0,
        "mode": "on",
        "device": "NVIDIA H100",
        "framework": "PyTorch 2.11",
        "program": "python",
        "finished": True,
        "reproducible": True,
        "steps": 10,
        "step_ns": 100_000_000,
        "workload": "1-abc",
        "rules": rules,
        "ops": ops,
        **{key: sum(rule[key] for rule in rules) for key in counts},
        **fields,
    }


def write(folder: Path, *records):
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(records, len(list(folder.iterdir()))):
        (folder / f"shunt-node-{number}.json").write_text(json.dumps(content))
    return folder
