"""Where a job's id comes from, and what its arm does."""

import pytest
from commands import only_record, shunt_json, training

POD = {"KUBERNETES_SERVICE_HOST": "set"}


@pytest.mark.parametrize(
    ("variables", "job"),
    [
        ({"SHUNT_JOB_ID": " mine ", "SLURM_JOB_ID": "7"}, "mine"),
        ({"SLURM_JOB_ID": "7", "TORCHELASTIC_RUN_ID": "random"}, "7"),
        (POD | {"HOSTNAME": "train-a-3", "JOB_COMPLETION_INDEX": "3"}, "train-a"),
        (POD | {"HOSTNAME": "train-a-master-0"}, "train-a"),
        (POD | {"HOSTNAME": "train-a-worker-12"}, "train-a"),
        (POD | {"HOSTNAME": "train-x7k2p", "TORCHELASTIC_RUN_ID": "run"}, "run"),
    ],
)
def test_the_jobs_id(run_job, variables, job):
    finished = run_job("assert Torch().transpose()", SHUNT_CANARY="100%", **variables)
    record = only_record(finished.directory)
    assert (record["job"], record["arm"]) == (job, "canary")


@pytest.mark.parametrize(
    "variables",
    [{}, {"TORCHELASTIC_RUN_ID": "none"}, POD | {"HOSTNAME": "a-3"}, {"HOSTNAME": "a-worker-3"}],
)
def test_with_no_id_that_ranks_share_a_job_observes_and_says_why(run_job, variables):
    job = run_job("assert not Torch().transpose()", SHUNT_CANARY="100%", **variables)
    assert "SHUNT_JOB_ID" in job.stderr and "SHUNT_JOB_ID" in job.report["notes"][0]["note"]
    assert job.calls("observed") == {"permute.trans": 1}


@pytest.mark.parametrize("share", ["5", "101%", "-1%", "five"])
def test_a_bad_share_is_refused(run_job, share):
    assert "5%" in run_job("assert not Torch().transpose()", SHUNT_CANARY=share).stderr


def test_the_report_matches_real_jobs_across_the_arms(run_job, tmp_path):
    for name, share, microbatches in ("a", "100 %", 1), ("b", "0", 1), ("deeper", "0", 2):
        source = training(f"[job.step(microbatches={microbatches}) for _ in range(3)]")
        run_job(source, SHUNT_CANARY=share, SHUNT_JOB_ID=name)
    report = shunt_json("report", tmp_path)
    arms = [(arm["arm"], arm["jobs"], arm["substituted"]) for arm in report["arms"]]
    assert arms == [("canary", 1, 6), ("control", 2, 0)]
    (comparison,) = report["comparisons"]
    assert (comparison["canary_jobs"], comparison["control_jobs"]) == (1, 1)
