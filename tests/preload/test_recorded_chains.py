"""Programs recorded from each real PyTorch, with the events of its allocator, must be fused and
must give what that PyTorch computes on the CPU. tests/record/chain_cases.py has them."""

import json
import re
from pathlib import Path

import pytest
from replay import HERE, RELEASES

PATIENT = str(Path(__file__).resolve().parents[2] / "build" / "faults" / "patient.so")

# One of these follows each recorded function, to make a chain of it.
SECOND_OPS = {"neg", "_to_copy", "_foreach_mul_"}

# Each row has the cases whose first launch stays PyTorch's, from which minor version on, and why.
FORWARDED = [
    (r"other: ", 6, "the kernel only resembles one that Shunt knows"),
    (r"map: (power (of|by) a|clamp by tensors|addcmul by a scalar)", 6, "it has no function"),
    (r"map: add, \w+, bool", 6, "it has no function"),
    (r"rows: layer norm", 16, "its kernels have other parameters"),
    (r"foreach: (copy|zero) ", 6, "it has a functor of its own, which is not decoded"),
]
# These take two launches, of which one may be PyTorch's.
UNCHAINED = [
    (r"map: where, \w+, bool", 13, "it moves bytes, which need not be bools"),
    (r"map: zero,", 15, "it is a memset"),
    (r"rows: layer norm's gradients, around", 9, "the sums run beside the chain"),
    (r"program: clamp and its gradient", 6, "one op makes a single zero, and the rest are a chain"),
]
# These need several kernels, as they have tensors of several shapes or more than a kernel takes.
MOST_KERNELS = {
    "program: RMS norm": 3,
    "optimiser: clipping and AdamW": 2,
    "optimiser: AdamW, long": 15,
}
REASONS_OF_CHAINS = {"vendor_is_fast", "no_rule", "types"}

SEVERAL_OPS = r"program: |optimiser: |rows: .*(softmax|norm)"
# The CPU's mathematical library is not the GPU's, and it fuses other multiplies and adds.
LAST_BITS_DIFFER = (
    SEVERAL_OPS + r"|: (power [^,]+|exp|log|log1p|erf|sin|cos|tanh|sigmoid|addcdiv[^,]*"
    r"|(tanh GELU|GELU|SiLU|softplus)('s gradient)?|\w+ average),"
)
# In 16 bits, one of the two also rounds on the way.
ROUNDS_ON_THE_WAY = SEVERAL_OPS + r"|: (rsqrt( in place)?|power -2|(tanh|sigmoid)'s gradient),"
LAST_PLACE = {"bfloat16": 2.0**-7, "float16": 2.0**-10}


def tolerance(name):
    dtype = name.split()[-1]
    if dtype in LAST_PLACE and re.search(ROUNDS_ON_THE_WAY, name):
        return LAST_PLACE[dtype] * (3 if name.startswith("optimiser") else 1)
    return 1e-5 if re.search(LAST_BITS_DIFFER, name) else 0


def is_among(rows, name, release):
    minor = int(release.split(".")[1])
    return any(re.match(pattern, name) and minor >= since for pattern, since, _ in rows)


def is_as_expected(name, outcome, release):
    if not outcome["error"] <= tolerance(name):
        return False
    if "layer norm's gradients" in name and release in RELEASES[:3]:
        # Its sums are decoded only from 2.9, so they cut the chain.
        return 1 <= outcome["kernels"] <= 3
    if "and a permute" in name and release in RELEASES[:4]:
        # Up to 2.9 a warp's tree joins neighbours, which no kernel for columns does.
        return outcome["kernels"] == 2
    if is_among(FORWARDED, name, release):
        return bool({*outcome["forwarded"]} - SECOND_OPS)
    if is_among(UNCHAINED, name, release):
        return outcome["kernels"] <= 2 and len(outcome["forwarded"]) <= 1
    most = next((count for start, count in MOST_KERNELS.items() if name.startswith(start)), 1)
    return 1 <= outcome["kernels"] <= most and not outcome["forwarded"]


def replay(run_job, release, pattern="", on_probation=False, **how):
    source = f"""
        import json, sys
        sys.path.append({str(HERE)!r})
        from replay_chains import replay
        print(json.dumps(replay({release!r}, {pattern!r}, **{how!r})))
    """
    trust = {} if on_probation else {"TRUST_KERNELS": "1"}
    job = run_job(source, LD_PRELOAD=PATIENT, CUDA_LAUNCH_BLOCKING="0", **trust)
    assert job.stderr == ""
    return job, json.loads(job.stdout)


def surprises(outcomes, release):
    return {
        name: seen for name, seen in outcomes.items() if not is_as_expected(name, seen, release)
    }


@pytest.mark.parametrize("release", RELEASES)
def test_recorded_programs_are_fused_and_compute_what_pytorch_meant(run_job, release):
    job, outcomes = replay(run_job, release, "^(?!rows: )")
    assert surprises(outcomes, release) == {}
    fused = [name for name, seen in outcomes.items() if not seen["forwarded"]]
    calls = job.calls()
    assert calls["fuse.map"] >= sum(name.startswith(("map", "program")) for name in fused) > 700
    assert calls["fuse.foreach"] >= sum(name.startswith(("foreach", "opt")) for name in fused) > 150
    assert job.reasons() <= REASONS_OF_CHAINS


@pytest.mark.parametrize("release", RELEASES)
def test_recorded_rows_are_fused_and_compute_what_pytorch_meant(run_job, release):
    job, outcomes = replay(run_job, release, "^rows: ")
    assert surprises(outcomes, release) == {}
    fused = [name for name, seen in outcomes.items() if not seen["forwarded"]]
    with_rows = [name for name in fused if re.match("rows: (?!rotary|.*permute)", name)]
    assert job.calls()["fuse.rows"] >= len(with_rows) > 15
    of_launches_beside_chains = {"framework_version", "short_runs", "no_inner_axis"}
    assert job.reasons() <= REASONS_OF_CHAINS | of_launches_beside_chains


@pytest.mark.parametrize("release", [RELEASES[0], RELEASES[-1]])
def test_a_function_alone_on_strided_operands_gets_the_permute_rules(run_job, release):
    pattern = r"^map: (?!add, strided, bool).*, (strided|transposed|broadcast), "
    job, outcomes = replay(run_job, release, pattern, apart=True)
    # What follows the function is dense, and alone that is left to PyTorch.
    assert {op for seen in outcomes.values() for op in seen["forwarded"]} <= SECOND_OPS
    assert [name for name, seen in outcomes.items() if not seen["error"] <= tolerance(name)] == []
    substituted = sum(count for rule, count in job.calls().items() if rule.startswith("permute"))
    assert substituted >= 2 * len(outcomes) > 400


# The CPU gives these the GPU's very bits, as probation demands of what plays PyTorch's kernel.
EXACT_CASES = (
    r"^map: (add|multiply|cube|clamp|where|masked fill|lt a scalar|copy to \w+), \w+, b?float16"
    r"|^foreach: (add a list|multiply by scalars|sqrt|addcmul in place), short, bfloat16"
    r"|^copy: (transposes?, packed|heads)|^rows: (sum|rotary|column sums, (of|between)|roll)"
)


@pytest.mark.parametrize("release", [RELEASES[0], *RELEASES[-2:]])
def test_each_family_of_kernels_passes_probation(run_job, release):
    _, outcomes = replay(run_job, release, EXACT_CASES, on_probation=True, rehearsals=2)
    assert len(outcomes) > 50 and surprises(outcomes, release) == {}


def test_a_row_kernel_that_fails_probation_leaves_the_job_its_own_results(run_job):
    """The CPU plays PyTorch's kernels here, and its last bits are not the GPU's."""
    source = f"""
        import json, sys
        sys.path.append({str(HERE)!r})
        from replay_chains import replay
        print(json.dumps(replay("2.11", "^rows: .*(norm|softmax)", rehearsals=2)))
    """
    job = run_job(source, LD_PRELOAD=PATIENT, CUDA_LAUNCH_BLOCKING="0")
    errors = {name: seen["error"] for name, seen in json.loads(job.stdout).items()}
    assert [name for name, error in errors.items() if not error <= tolerance(name)] == []
    assert "a layer_norm kernel gave another result" in job.stderr and len(errors) > 10


@pytest.mark.parametrize("release", [RELEASES[0], RELEASES[-1]])
def test_short_rows_alone_are_substituted(run_job, release):
    job, outcomes = replay(run_job, release, r"^rows: (sum, (3|49)|softmax, \d+) col", apart=True)
    assert [name for name, seen in outcomes.items() if not seen["error"] <= tolerance(name)] == []
    assert not {op for seen in outcomes.values() for op in seen["forwarded"]} & {"sum", "_softmax"}
    assert job.calls()["fuse.rows"] >= len(outcomes) == 8


def test_a_large_copy_alone_is_left_to_pytorch(run_job):
    job, outcomes = replay(run_job, "2.16", "^copy: ", rehearsals=0, apart=True)
    assert [seen["forwarded"] for seen in outcomes.values()] == [["clone", "neg"]] * 6
    assert job.reasons() == {"vendor_is_fast"}


def test_a_large_copy_that_disagrees_with_itself_is_forwarded(run_job):
    source = f"""
        import copy, sys
        sys.path.append({str(HERE)!r})
        from replay_chains import Player

        player = Player("2.16")

        def forwards(case, parameter=0, offset=0, number=None, rename=("", ""), **geometry):
            player.cases["changed"] = events = copy.deepcopy(player.cases["copy: " + case])
            launch = next(event[1] for event in events if event[0] == "launch")
            launch |= geometry | {{"name": launch["name"].replace(*rename)}}
            if number is not None:
                changed = bytearray.fromhex(launch["parameters"][parameter])
                struct.pack_into("I", changed, offset, number)
                launch["parameters"][parameter] = changed.hex()
            return player.outcome("changed")["forwarded"] == ["clone", "neg"]

        batch, heads = "transposes, packed, float16", "heads, in chunks, float32"
        assert not forwards(batch) and not forwards(heads)
        assert forwards(batch, grid=[2, 29, 1]) and forwards(batch, block=[8, 16, 1])
        assert forwards(batch, 2, 32, 14), "fewer matrices than its axes hold"
        assert forwards(batch, 2, 16, 1), "rows that overlap"
        assert forwards(batch, 2, 348, 1), "a stride of over 32 bits"
        assert forwards(batch, rename=("Lb1E", "Lb0E")), "a batch for a kernel that takes none"
        assert forwards(batch, rename=("Li2ELi4E", "Li4ELi4E")), "elements of one byte"
        assert forwards(batch, rename=("Li32E", "Li32ELb0E")), "another template argument"
        assert forwards(heads, 1, 304, 32), "rows with gaps"
        assert forwards(heads, 1, 4, 8), "a divisor that its divider does not fit"
    """
    run_job(source, LD_PRELOAD=PATIENT, CUDA_LAUNCH_BLOCKING="0", TRUST_KERNELS="1")
