"""`shunt report` over records that the tests write."""

import itertools
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser

import pytest
from commands import shunt, shunt_json
from sample_records import LOGITS, PERMUTE, op, record, write

MARKUP = "</title><script>document.title='run'</script><img src=x onerror=alert(1)>'\"&amp;"


def test_ranks_are_merged_and_ops_ranked_by_time(tmp_path):
    ops = [op(calls=1000, gain_ns=10), op(LOGITS, "matmul.pad", calls=1, gain_ns=1_000_000)]
    write(tmp_path, *(record(ops, rank=rank) for rank in range(4)))
    report = shunt_json("report", tmp_path, tmp_path)
    assert [(row["op"], row["substituted"]) for row in report["chosen"]] == [
        (LOGITS, 4),
        (PERMUTE, 4000),
    ]
    assert [(job["processes"], job["saved_ns"]) for job in report["jobs"]] == [(4, 4_040_000)]
    assert report["plan_differences"] == []
    assert shunt_json("report", "--top", "1", tmp_path)["omitted"]["chosen"] == 1


def test_after_observe_jobs_are_ranked_by_an_estimate(tmp_path):
    for job, calls in ("small", 10), ("large", 900):
        write(tmp_path / job, record([op(calls=calls, mode="observe")], job="", mode="observe"))
    text = shunt("report", SHUNT_DIR=tmp_path).stdout
    assert text.index("/large") < text.index("/small")
    assert "could save (est.)" in text and "4.50 ms" in text and "saved (est.)" not in text


def test_ranks_whose_plans_differ_are_named_within_a_job(tmp_path):
    refused = {"op": PERMUTE, "rule": "permute.gather", "reason": "no memory", "forwarded": 9}
    ranks = {2: [op(plan="tile=64x12")], 5: [refused], 6: [refused, op()]}
    write(tmp_path, *(record(ranks.get(rank), rank=rank) for rank in range(8)))
    write(tmp_path, record([op(plan="tile=1x1")], job="another"))
    differences = shunt_json("report", tmp_path)["plan_differences"]
    assert [(row["ranks"], row["plan"]) for row in differences] == [
        ([5], "not substituted: no memory"),
        ([2], "permute.gather tile=64x12"),
    ]


def test_arms_are_compared_on_the_same_work_only(tmp_path):
    def job(name, arm, step_ms, **fields):
        ops = [op(mode="on" if arm == "canary" else "observe")]
        return record(ops, job=name, arm=arm, step_ns=step_ms * 10**6, **fields)

    write(tmp_path, job("a", "canary", 80), job("b", "control", 99), job("c", "control", 101))
    write(tmp_path, job("d", "control", 5, workload="other"), job("e", "control", 5, device="A100"))
    write(tmp_path, job("f", "canary", 1, workload="third", finished=False))
    report = shunt_json("report", tmp_path)
    assert [(row["speedup"], row["control_jobs"]) for row in report["comparisons"]] == [(1.25, 2)]
    assert [(arm["jobs"], arm["unfinished"]) for arm in report["arms"]] == [(2, 1), (4, 0)]


def test_graphs_and_the_kill_switch_do_not_skew_the_comparison(tmp_path):
    def job(name, arm, step_ms, **fields):
        graphs = {"graph_replays": 20, "graph_ops": 50} | fields
        return record(job=name, arm=arm, step_ns=step_ms * 10**6, **graphs)

    write(tmp_path, job("a", "canary", 80), job("b", "control", 100))
    write(tmp_path, job("switched on late", "canary", 100, graphs_stale=True))
    write(tmp_path, job("switched off", "canary", 100, mode="off"))
    write(tmp_path, job("larger graphs", "control", 200, graph_ops=100))
    write(tmp_path, job("more replays", "control", 200, graph_replays=40))
    report = shunt_json("report", tmp_path)
    (row,) = report["comparisons"]
    assert (row["speedup"], row["canary_jobs"], row["control_jobs"]) == (1.25, 1, 1)
    assert {row["job"]: row["reason"] for row in report["uncompared"]} == {
        "switched off": "it was switched off",
        "switched on late": "it replays CUDA graphs that were captured in another mode",
    }


def test_jobs_whose_shapes_change_are_compared_at_equal_work_or_get_a_reason(tmp_path):
    def job(name, arm, size, **fields):
        sizes = [size * share // 10 for share in (8, 10, 12)]
        times = [(1000 + size) * (8 if arm == "canary" else 10) * 10**4 for size in sizes]
        work = {"step_allocations": 900, "step_held_bytes": 10**9, "step_bytes_quartiles": sizes}
        work |= {"step_ns": times[1], "step_ns_quartiles": times, "workload": name}
        return record(job=name, arm=arm, **work | fields)

    write(tmp_path, job("a", "canary", 3000), job("b", "control", 3400), job("c", "control", 2700))
    write(tmp_path, job("longer", "canary", 9000), job("short", "canary", 3000, steps=0))
    write(tmp_path, job("deeper", "canary", 3000, step_allocations=1800))
    write(tmp_path, job("wider", "control", 3000, step_held_bytes=2 * 10**9))
    report = shunt_json("report", tmp_path)
    assert [(row["speedup"], row["control_jobs"]) for row in report["comparisons"]] == [(1.25, 2)]
    reasons = {row["job"]: row["reason"] for row in report["uncompared"]}
    assert reasons.keys() == {"longer", "short", "deeper"} and "no steps" in reasons["short"]
    assert "larger or smaller" in reasons["longer"] and "same model" in reasons["deeper"]
    assert "could not be compared" in shunt("report", tmp_path).stdout


def test_padding_a_vocabulary_is_advised_once(tmp_path):
    gradient = "matmul m=16381 k=50257 n=768 dtype=bf16"
    write(tmp_path, record([op(LOGITS, "matmul.pad"), op(gradient, "matmul.pad"), op()]))
    (advice,) = shunt_json("report", tmp_path)["advice"]
    assert "vocabulary" in advice["advice"] and "50257 to 50304" in advice["advice"]


def test_each_file_that_cannot_be_read_is_named(tmp_path):
    write(tmp_path, record(field_from_the_future=[1]), record(version=2), record() | {"ops": [3]})
    (tmp_path / "cut.json").write_text('{"format": "shunt-rec')
    (tmp_path / "config.json").write_text("[1]")
    (tmp_path / "huge.json").write_bytes(b" " * (5 << 20))
    (tmp_path / "link.json").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe.json")
    report = shunt_json("report", tmp_path)
    errors = {os.path.basename(row["file"]): row["error"] for row in report["unreadable"]}
    assert report["totals"]["processes"] == 1 and len(errors) == 7
    assert "newer shunt" in errors["shunt-node-1.json"] and "MiB" in errors["huge.json"]
    assert "cut.json" in shunt("report", tmp_path).stdout


def test_records_that_are_being_refreshed_all_count(tmp_path):
    """A file system may give a replaced record's inode to the next one that is written."""
    paths = sorted(write(tmp_path, *(record(rank=rank) for rank in range(500))).iterdir())
    done = threading.Event()

    def refresh():
        for path in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle(paths)):
            shutil.copyfile(path, tmp_path / "next.tmp").rename(path)

    with ThreadPoolExecutor() as pool:
        pool.submit(refresh)
        try:
            counts = {shunt_json("report", tmp_path)["totals"]["processes"] for _ in range(20)}
        finally:
            done.set()
    assert counts == {500}


def test_a_record_counts_once_however_it_is_reached(tmp_path):
    write(tmp_path / "1234", record())
    (tmp_path / "latest").symlink_to("1234")
    (tmp_path / "first.json").symlink_to("latest/shunt-node-0.json")
    assert shunt_json("report", tmp_path, tmp_path / "latest")["totals"]["processes"] == 1


def test_no_records_is_an_error(tmp_path):
    assert "no records" in shunt("report", tmp_path, status=1).stderr
    assert "No such file" in shunt("report", tmp_path / "typo", status=1).stderr
    assert "name a folder" in shunt("report", SHUNT_DIR="", status=2).stderr


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        assert not {"src", "href", "onerror"} & dict(attributes).keys()
        self.tags.append(tag)

    def handle_data(self, data):
        self.text.append(data)


@pytest.fixture
def page(tmp_path):
    kernels = [{"name": MARKUP + "\x1b[2J", "forwarded": 3}]
    write(tmp_path, record([op(MARKUP, MARKUP, MARKUP)], job=MARKUP, kernels=kernels))
    shunt("report", "--html", tmp_path / "page.html", tmp_path)
    return tmp_path / "page.html"


def assert_names_stay_text(source):
    parsed = Page(source)
    assert "rect" in parsed.tags and not {"script", "img", "link"} & set(parsed.tags)
    assert MARKUP in parsed.text and MARKUP + "?[2J" in parsed.text


def test_names_stay_text_on_the_page_and_the_terminal(page):
    assert_names_stay_text(page.read_text())
    assert "\x1b" not in shunt("report", page.parent).stdout


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_a_browser_reads_the_page_the_same_way(page):
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]
    browser = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={page.parent}/profile"]
    done = subprocess.run(
        [*browser, *offline, "--dump-dom", page.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert_names_stay_text(done.stdout)


def test_shapes_that_all_differ_leave_the_top_rows_exact(tmp_path):
    """The op that gains most gains little in each record, and two ranks plan it otherwise."""
    ranks, each = 400, 150

    def ops(rank):
        own = [op(f"{PERMUTE} n={rank}-{i}", gain_ns=100 + rank * each + i) for i in range(each)]
        return [*own, op(LOGITS, plan="tile=8x8" if rank in (7, 390) else "tile=4x4", gain_ns=199)]

    write(tmp_path, *(record(ops(rank), rank=rank) for rank in range(ranks)))
    report = shunt_json("report", "--top", 3, tmp_path)
    top = [(row["op"], row["substituted"]) for row in report["chosen"]]
    assert top == [(LOGITS, 39_800), (f"{PERMUTE} n=399-149", 100), (f"{PERMUTE} n=399-148", 100)]
    assert report["omitted"]["chosen"] == ranks * each + 2 - 3
    assert [(row["op"], row["ranks"]) for row in report["plan_differences"]] == [(LOGITS, [7, 390])]
    assert report["totals"]["processes"] == report["jobs"][0]["processes"] == ranks
    assert report["totals"]["substituted"] == ranks * (each + 1) * 100
