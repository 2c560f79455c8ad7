"""Launches recorded from each real PyTorch go through the decoders, the rules and the kernels, and
must give what that PyTorch computes on the CPU."""

import json
import re

import pytest
from replay import HERE, RELEASES, load

EVERY_RULE = "permute,reduce"

# The minor versions in which a family is decoded, where that is not all of them.
DECODED_IN = {"layer_norm": range(6, 16), "norm_parameters": range(9, 17)}

# Decoded, and then declined by every rule.
LEFT_TO_PYTORCH = ("sum rows",)
FAST_CAT = r"CatArrayBatchedCopy_(vectorized|aligned\w+OpaqueTypeILj4)"


def is_substituted(name, case, minor):
    if not case["family"] or name.startswith(LEFT_TO_PYTORCH):
        return False
    # Dense cats that move whole vectors, or load them of 4-byte elements, are left as they are.
    if any(re.search(FAST_CAT, launch["name"]) for launch in case["launches"]):
        return False
    return minor in DECODED_IN.get(case["family"], [minor])


@pytest.mark.parametrize("release", RELEASES)
def test_recorded_launches_compute_what_pytorch_meant(run_job, release):
    job = run_job(
        f"""
        import json, sys
        sys.path.append({str(HERE)!r})
        from replay import replay
        print(json.dumps(replay({release!r})))
        """,
        SHUNT_ENABLE=EVERY_RULE,
    )
    minor = int(release.split(".")[1])
    expected = {
        name: "substituted" if is_substituted(name, case, minor) else "forwarded"
        for name, case in load(release)["cases"].items()
    }
    assert json.loads(job.stdout) == expected
