"""Scripts that check their own results, and say how many substitutions that took."""

from conftest import UNFUSED


def test_every_pair_of_16_bit_numbers_and_a_billion_floats(start):
    script = start("exact", "every_pair_job.py", **UNFUSED)
    expected = int(script.wait().split()[-1])
    assert script.substituted()["permute.rows"] >= expected


def test_streams_threads_graphs_and_forked_loaders(start):
    script = start("exact", "concurrent_job.py", **UNFUSED)
    expected = int(script.wait().split()[-1])
    assert script.substituted()["permute.trans"] == expected
