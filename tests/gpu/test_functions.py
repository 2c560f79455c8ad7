"""Each function gives stock's bits: on every 16-bit input, every f32 input if it takes one, and
random inputs with NaNs, infinities, signed zeros and subnormals."""

import json

import pytest

GROUPS = ["torch.float32", "torch.float16", "torch.bfloat16", "torch.bool", "mixed", "every f32"]


@pytest.fixture(scope="module")
def results(start, tmp_path_factory):
    file = tmp_path_factory.mktemp("functions") / "results"
    script = start("exact", "function_bits.py", file, SHUNT_DISABLE="permute")
    script.wait()
    return json.loads(file.read_text()), script.substituted()


@pytest.mark.parametrize("group", GROUPS)
def test_same_bits_as_stock(results, group):
    differing = results[0][group]["differing"]
    assert not differing, "\n".join(differing)


@pytest.mark.parametrize("group", GROUPS)
def test_shunt_computed_one_side_of_every_comparison(results, group):
    groups, substituted = results
    assert groups[group]["unfused"] == []
    assert substituted["fuse.map"] >= groups[group]["checks"] > 50
