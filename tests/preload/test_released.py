"""The files that released versions wrote open whole. A unit test reads the plan file."""

import json

import pytest
from commands import ROOT, only_record, shunt, shunt_json, training

RELEASED = ROOT / "tests" / "data" / "0.1.0"
RECORD = json.loads((RELEASED / "record.json").read_text())
COUNTS = [
    "substituted",
    "observed",
    "forwarded",
    "checked",
    "mismatches",
    "saved_ns",
    "possible_ns",
]


def values(rows):
    """Each row's fields, in which absent, empty and zero are the same."""
    return sorted(
        sorted((key, value) for key, value in row.items() if value and key != "processes")
        for row in rows
    )


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_the_report_holds_every_value_of_the_record(release):
    path = RELEASED.with_name(release) / "record.json"
    record, report = json.loads(path.read_text()), shunt_json("report", path)
    assert report["unreadable"] == [] and not any(report["omitted"].values())
    (job,) = report["jobs"]
    fields = ["job", "arm", "mode", "device", "framework", "program", "steps", "step_ns"]
    for field in [*fields, "workload", "reproducible", *COUNTS]:
        assert job[field] == record[field], field
    shown, kept = (each.get("profile", {}) for each in (job, record))
    assert values(shown.pop("families", [])) == values(kept.pop("families", [])) and shown == kept
    assert (job["last_rank"], job["unfinished"]) == (record["rank"], 0)
    assert all(report["totals"][field] == record[field] for field in [*COUNTS, "unlisted"])
    for section in "rules", "reasons", "kernels", "notes", "quarantined":
        assert values(report[section]) == values(record[section]), section
    assert values(report["chosen"] + report["declined"]) == values(record["ops"])


def test_shunt_ab_reads_the_records_step_times():
    copy = f'cp "{RELEASED}/record.json" "$SHUNT_DIR/shunt-$SHUNT_RUN_ID-old.json"'
    result = shunt_json("ab", "sh", "-c", copy)
    times = RECORD["ab_step_ns"]
    speedup = 1
    for first in range(8, 28, 4):
        ratio = sum(times[first : first + 2]) / sum(times[first + 2 : first + 4])
        speedup *= 1 / ratio if (first // 2).bit_count() % 2 else ratio
    assert (result["steps"], result["pairs"]) == (RECORD["steps"], 5)
    assert abs(result["speedup"] - speedup ** (1 / 5)) < 1e-5


def test_a_job_and_the_command_read_the_control_file(run_job):
    path = RELEASED / "control"
    assert shunt("ctl", "--file", path).stdout == path.read_text()
    job = run_job(training("assert job.layer()"), SHUNT_CONTROL=str(path))
    record = only_record(job.directory)
    assert (record["mode"], record["disabled"], job.stderr) == ("exact", "reduce,matmul.pad", "")
