"""An atomic add of floats rounds otherwise in every run, so chains, sums and norms have none."""

import re

from native import ROOT

KERNELS = ROOT / "kernels"
# CUDA's functions, PTX's instructions other than a counter's, and the helpers in hardware.cuh.
ATOMIC = re.compile(r"\batomic[A-Z]|\b(red|atom|cp\.reduce)\.(?!\S*\.u32\b)|\badd\w*_to_memory\b")


def test_only_indexing_and_the_checks_use_atomics():
    sources = [path for path in KERNELS.rglob("*") if path.is_file()]
    users = {path.relative_to(KERNELS) for path in sources if ATOMIC.search(path.read_text())}
    places = {str(path) if path.parts[0] == "common" else path.parts[0] for path in users}
    assert places == {"index", "check", "common/hardware.cuh"}
