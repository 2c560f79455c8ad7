"""Scratch, graphs and the job's own allocations, through the driver's hooks."""

import textwrap

import pytest

PRELUDE = """
from fake_cublas import *
from fake_graphs import *
blas = Standin()

def padded(m=24):
    before = blas.last.general_products
    blas.gemm(*(case := operands(m, 19, 33)))
    assert is_product(*case)
    return blas.last.general_products == before

def aligned():
    blas.gemm(*operands(16, 16, 16))
"""


@pytest.fixture
def run(run_job):
    return lambda source, **variables: run_job(PRELUDE + textwrap.dedent(source), **variables)


@pytest.mark.parametrize("route", ["looked_up", "by_address", "linked"])
def test_an_allocation_that_would_fail_gets_shunts_memory(run, route):
    job = run(
        f"""
        driver.standin_set_free_memory(c_size_t(ROOM := 80 << 20))
        assert padded()
        assert free_memory() == ROOM
        assert allocate(ROOM + 1, "{route}") == OUT_OF_MEMORY
        assert padded()
        assert allocate(ROOM, "{route}") == 0
        assert not padded()
        """,
        SHUNT_SCRATCH="8M",
    )
    assert job.calls() == {"matmul.pad": 2}
    assert job.stderr.count("another run may round otherwise") == 1


def test_a_change_to_a_graphs_node_gets_shunts_memory_too(run):
    job = run(
        """
        driver.standin_set_free_memory(c_size_t(ROOM := 80 << 20))
        assert padded()
        executable = instantiate(capture(aligned, minor=None))
        assert driver.cuGraphExecKernelNodeSetParams_v2(executable, c_size_t(ROOM), None) == 0
        """,
        SHUNT_SCRATCH="8M",
    )
    assert job.calls() == {"matmul.pad": 1}


def test_any_number_of_graphs_leaves_every_call_its_plan(run):
    job = run("""
        assert padded()
        for stream in range(0x100, 0x140):
            launch(instantiate(capture(lambda: padded() or exit(1))), stream)
            assert padded()
        assert driver.standin_capture_violations() == 0
    """)
    assert job.calls() == {"matmul.pad": 129}
    assert job.stderr == ""


def test_a_graphs_launch_follows_the_last_use_of_its_scratch(run):
    run("""
        assert padded()
        with_scratch, without = instantiate(capture(padded)), instantiate(capture(aligned))
        mark = driver.standin_mark(c_void_p(0x100))
        launch(with_scratch, 0x100)
        launch(without, 0x200)
        assert not driver.standin_follows(c_void_p(0x200), mark)
        launch(with_scratch, 0x200)
        assert driver.standin_follows(c_void_p(0x200), mark)
    """)


def test_pytorchs_own_graph_is_updated_although_a_plan_changed_its_nodes(run):
    run("""
        assert padded()
        executable = instantiate(capture(lambda: padded() or exit(1)))
        one, several = capture(aligned), capture(padded)
        sizes = []
        for graph in several, one, several, several:
            assert update(executable, graph) == (0, 0)
            launch(executable, 0x100)
            sizes.append(driver.standin_last_graph_nodes())
        assert sizes[1] < sizes[0] == sizes[2] == sizes[3]

        mark = driver.standin_mark(c_void_p(0x300))
        launch(executable, 0x300)
        launch(executable, 0x400)
        assert driver.standin_follows(c_void_p(0x400), mark)
        assert driver.cuGraphExecDestroy(executable) == 0
    """)


@pytest.mark.parametrize(
    "editor",
    ["keep_graph=True", "minor=16, keep_graph=True", "debug_mode=True", "minor=99", "minor=None"],
)
def test_a_graph_that_the_job_can_edit_has_stocks_nodes(run, editor):
    job = run(f"""
        torch = Torch()

        def work(m):
            return padded(m), torch.transpose(m * 4)

        def nodes(graph):
            launch(instantiate(graph))
            return driver.standin_last_graph_nodes()

        assert padded() and torch.transpose()
        assert nodes(capture(lambda: work(24))) > 2
        first, second = (capture(lambda: work(m), {editor}) for m in (24, 40))
        assert nodes(first) == nodes(second) == 1
        executable = instantiate(first, flags=DEVICE_LAUNCH)
        assert update(executable, second) == (0, 0)
        shorter = capture(aligned, minor=None)
        assert update(executable, shorter) == (UPDATE_FAILURE, TOPOLOGY_CHANGED)
        assert nodes(capture(lambda: work(24))) > 2
    """)
    assert job.calls() == {"matmul.pad": 3, "permute.trans": 3}
    assert "repeated_capture" in job.reasons() and job.stderr == ""


def test_each_release_of_pytorch_gets_plans_in_its_own_graphs(run):
    job = run("""
        assert padded()
        for minor in 6, 8, 16:
            capture(padded, minor=minor)
    """)
    assert job.calls() == {"matmul.pad": 4}


def test_an_editable_capture_leaves_other_streams_their_plans(run):
    job = run("""
        assert padded()
        capture(lambda: padded() or exit(1), stream=0x100, minor=None)
        capture(lambda: capture(lambda: padded() or exit(1)), stream=0x100, minor=None)
        capture(lambda: capture(lambda: padded() and exit(1), minor=None), stream=0x100)
    """)
    assert job.calls() == {"matmul.pad": 3}


def test_an_update_fails_as_in_stock_while_no_graph_holds_a_substitute(run):
    run(
        """
        torch = Torch()
        executable = instantiate(capture(torch.transpose))
        longer = capture(lambda: (torch.transpose(), torch.transpose()))
        assert update(executable, longer) == (UPDATE_FAILURE, TOPOLOGY_CHANGED)
        """,
        SHUNT_MODE="observe",
    )


def test_a_capture_that_only_ends_through_the_hooks_leaves_later_ones_their_plans(run):
    job = run("""
        assert padded()
        assert driver.standin_begin_capture_unseen(None) == 0
        assert driver.cuStreamEndCapture(None, byref(c_void_p())) == 0
        capture(padded)
    """)
    assert job.calls() == {"matmul.pad": 2}
