"""Someone else's tests: PyTorch's operator samples, with the size thresholds at zero."""

import json

import pytest

RUNS = [(group, arm) for group in ("elementwise", "rounding") for arm in ("stock", "on")]


@pytest.fixture(scope="module")
def results(start, tmp_path_factory):
    """By group: stock's results, Shunt's, and the calls that were substituted."""
    files = {run: tmp_path_factory.mktemp("opinfo") / "results" for run in RUNS}
    scripts = {run: start(run[1], "opinfo_cases.py", run[0], files[run]) for run in RUNS}
    for script in scripts.values():
        script.wait()

    def of(group):
        stock, shunt = (json.loads(files[group, arm].read_text()) for arm in ("stock", "on"))
        substituted = scripts[group, "on"].substituted()
        print(f"{group}: {len(stock)} samples, calls substituted: {substituted}")
        assert stock.keys() == shunt.keys()
        return stock, shunt, substituted

    return of


def test_copies_and_arithmetic_give_the_same_bits(results):
    stock, shunt, substituted = results("elementwise")
    assert [name for name in stock if stock[name] != shunt[name]] == []
    assert len(stock) > 2000
    assert sum(substituted.values()) > 500


def test_reductions_and_matmuls_are_as_accurate(results):
    """Stock can be lucky on a few elements, so two units in the last place always pass."""
    stock, shunt, substituted = results("rounding")
    changed = {
        name: (stock[name][1], shunt[name][1]) for name in stock if stock[name] != shunt[name]
    }
    print(f"{len(changed)} results differ in their bits")
    worse = {n: (a, b) for n, (a, b) in changed.items() if a is None or not b <= max(1.5 * a, 2)}
    assert worse == {}
    assert sum(substituted.values()) > 100
