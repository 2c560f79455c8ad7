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


def test_a_graph_is_updated_although_a_plan_changed_its_nodes(run):
    run("""
        assert padded()
        one, several = capture(aligned), capture(padded)
        executable = instantiate(one)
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


def test_a_child_is_updated_although_a_plan_changed_its_nodes(run):
    run("""
        assert padded()
        one, several = capture(aligned), capture(padded)
        first, second = ctypes.c_byte(), ctypes.c_byte()
        parent, child, memset = parent_of(one, first)
        executable = instantiate(parent)

        def cleared():
            first.value = second.value = 1
            launch(executable)
            return [byte for byte in (first, second) if not byte.value]

        sizes = []
        for graph, byte in (several, second), (one, first), (several, second), (several, first):
            filling = memset_of(byte)
            assert driver.cuGraphExecMemsetNodeSetParams(executable, memset, filling, None) == 0
            assert driver.cuGraphExecChildGraphNodeSetParams(executable, child, graph) == 0
            assert cleared() == [byte]
            sizes.append(driver.standin_last_graph_nodes())
        assert sizes[1] < sizes[0] == sizes[2] == sizes[3]

        assert driver.cuGraphNodeSetEnabled(executable, memset, 0) == 0
        assert update(executable, parent_of(one, second)[0]) == (0, 0) and cleared() == []
        assert driver.cuGraphExecChildGraphNodeSetParams(executable, child, several) == 0
        assert cleared() == [] and driver.cuGraphNodeSetEnabled(executable, memset, 1) == 0
        assert cleared() == [second] and driver.standin_last_graph_nodes() == sizes[0]
        assert driver.cuGraphExecDestroy(executable) == 0
    """)


def test_a_graph_that_the_job_has_destroyed_is_not_read(run):
    """Without that graph, Shunt cannot tell which node of a replacement should be disabled."""
    run("""
        assert padded()
        byte = ctypes.c_byte(1)
        parent, _, memset = parent_of(capture(aligned), byte)
        executable = instantiate(parent)
        assert driver.cuGraphNodeSetEnabled(executable, memset, 0) == 0
        assert driver.cuGraphDestroy(parent) == 0
        assert update(executable, parent_of(capture(padded), byte)[0])[0] == UPDATE_FAILURE
        launch(executable)
        assert byte.value == 1
    """)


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
