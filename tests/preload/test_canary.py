"""Where a job's id comes from, and what its arm does."""

import pytest
from commands import only_record, shunt_json, training

POD = {"KUBERNETES_SERVICE_HOST": "set"}
DRAWN = ["0f8fad5b-d9cb-469f-a165-70867728950e", "7c9e6679-7425-40de-944b-e07fc1f90ae7"]
HOSTS = "# Kubernetes-managed hosts file{}.\n"


def pods(*names, **shared):
    return [POD | {"HOSTNAME": name} | shared for name in names]


def indexed(*names, **shared):
    return [
        pod | {"JOB_COMPLETION_INDEX": pod["HOSTNAME"].split("-")[-1]}
        for pod in pods(*names, **shared)
    ]


def torchruns(ids, **shared):
    return [{"TORCHELASTIC_RUN_ID": drawn} | shared for drawn in ids]


JOBSET = "js-workers-1-0", "js-workers-2-0", "js-leader-0-0"

# For each launcher, the id and what the ranks of one job find in their environment.
JOBS = {
    "given": ("mine", [{"SHUNT_JOB_ID": " mine ", "SLURM_JOB_ID": "7"}]),
    "Slurm": ("7", torchruns(DRAWN, SLURM_JOB_ID="7")),
    "heterogeneous": ("7", [{"SLURM_JOB_ID": n, "SLURM_JOB_ID_HET_GROUP_0": "7"} for n in "78"]),
    "Indexed Job": ("train-a", indexed("train-a-0", "train-a-13")),
    "JobSet": ("", indexed(*JOBSET)),
    "JobSet with a run id": ("run", indexed(*JOBSET, TORCHELASTIC_RUN_ID="run")),
    "JobSet with drawn ids": ("", [*map(dict.__or__, indexed(*JOBSET), torchruns(DRAWN))]),
    "TrainJob": (
        "t-2",
        indexed("t-2-node-0-0", "t-2-node-0-1", PET_MASTER_ADDR="t-2-node-0-0.t-2"),
    ),
    "PyTorchJob": (
        "a-b",
        pods("a-b-master-0", PET_MASTER_ADDR="localhost")
        + pods("a-b-worker-12", "node-3", PET_MASTER_ADDR="a-b-master-0"),
    ),
    "elastic PyTorchJob": ("a", pods("a-worker-1", PET_RDZV_ENDPOINT="a-worker-0:23456")),
    "LeaderWorkerSet": (
        "a-worker-0.a.ns",
        pods("a-worker-0", "a-worker-0-1", LWS_LEADER_ADDRESS="a-worker-0.a.ns"),
    ),
    "StatefulSets": ("", pods("a-head-0", "a-worker-0")),
    "Volcano": ("", pods("a-ps-0", "a-master-0", "a-worker-1")),
    "Ray": ("", pods("a-head-x7k2p", "a-gpu-worker-24567")),
    "mpirun": ("", [*indexed("a-0", OMPI_COMM_WORLD_RANK="0"), {"OMPI_COMM_WORLD_RANK": "1"}]),
    "torchrun": ("", torchruns(["none"])),
    "torchrun on one node": (DRAWN[0], torchruns(DRAWN[:1], WORLD_SIZE="8", LOCAL_WORLD_SIZE="8")),
    "torchrun on two": (
        "",
        torchruns([DRAWN[0], str(3**80)], WORLD_SIZE="16", LOCAL_WORLD_SIZE="8"),
    ),
    "no launcher": ("", [{"HOSTNAME": "a-worker-3"}]),
}


@pytest.fixture
def rank(run_job, odd_files, tmp_path):
    """Runs one rank, and gives its job's id and its arm."""

    def run(variables, network=""):
        hosts = tmp_path / "hosts"
        hosts.write_text(HOSTS.format(network))
        variables = variables | {"LD_PRELOAD": odd_files(), "HOSTS_FILE": str(hosts)}
        job = run_job("print(Torch().transpose())", SHUNT_CANARY="100%", **variables)
        record = only_record(job.directory)
        assert job.stdout == f"{record['arm'] == 'canary'}\n"
        return record["job"], record["arm"]

    return run


@pytest.mark.parametrize("launcher", JOBS)
def test_the_ranks_of_a_job_agree(rank, launcher):
    job, ranks = JOBS[launcher]
    assert {rank(variables) for variables in ranks} == {(job, "canary" if job else "unassigned")}


def test_a_nodes_name_is_not_taken_for_a_jobs(rank):
    assert rank(*indexed("gpu-3"), network=" (host network)") == ("", "unassigned")


def test_with_no_id_that_ranks_share_a_job_observes_and_says_why(run_job):
    job = run_job("assert not Torch().transpose()", SHUNT_CANARY="100%")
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


def test_real_jobs_whose_shapes_change_are_matched(run_job, tmp_path):
    for name, share, first in ("a", "100%", 90), ("b", "0", 91):
        source = f"""
            for rows in range({first}, {first} + 24, 2):
                job.allocate(rows << 20)
                job.transpose(rows)
                job.step()
        """
        run_job(training(source), SHUNT_CANARY=share, SHUNT_JOB_ID=name)
    report = shunt_json("report", tmp_path)
    assert len({job["workload"] for job in report["jobs"]}) == 2
    assert [row["control_jobs"] for row in report["comparisons"]] == [1]
