"""Modes and options, as people type them."""

import pytest

SAY_IF_SUBSTITUTED = "print(Torch().transpose())"


@pytest.mark.parametrize(
    ("variables", "substituted"),
    [
        ({"SHUNT_MODE": " Exact\r"}, True),
        ({"SHUNT_MODE": ""}, True),
        ({"SHUNT_MODE": "OFF"}, False),
        ({"shunt_mode": "off"}, False),
        ({"SHUNT_DISABLE": "Permute"}, False),
        ({"SHUNT_DISABLE": " permute.rows , PERMUTE.TRANS,"}, False),
        ({"SHUNT_DISABLE": "permute.rows permute.gather"}, True),
        ({"SHUNT_MIN_BYTES": "1.5 MiB"}, False),
    ],
)
def test_valid_values(run_job, variables, substituted):
    job = run_job(SAY_IF_SUBSTITUTED, **variables)
    assert job.stdout == f"{substituted}\n"
    assert job.stderr == ""


def test_observe_counts_and_changes_nothing(run_job):
    job = run_job(SAY_IF_SUBSTITUTED, SHUNT_MODE="observe")
    assert job.stdout == "False\n"
    assert job.calls("observed") == {"permute.trans": 1}


def test_enable_switches_a_rule_on_for_unmeasured_hardware(run_job):
    source = """
        torch = Torch()
        torch.library.standin_new_context(b"NVIDIA A100", 80)
        assert torch.transpose()
    """
    assert run_job(source, SHUNT_ENABLE="permute").calls() == {"permute.trans": 1}


@pytest.mark.parametrize(
    ("name", "value", "valid"),
    [
        ("SHUNT_MODE", "fast", "on, exact, observe, off"),
        ("SHUNT_LOG", "loud", "error, warn, info, debug"),
        ("SHUNT_DISABLE", "permute,tranz", "permute.trans"),
        ("SHUNT_MIN_BYTES", "-4", "256M"),
    ],
)
def test_a_bad_value_gets_one_warning_and_shunt_stays_off(run_job, name, value, valid):
    job = run_job(SAY_IF_SUBSTITUTED + "; Torch().transpose()", **{name: value})
    assert job.stdout == "False\n"
    (warning,) = job.stderr.splitlines()
    assert name in warning and value in warning and valid in warning


def test_a_value_cannot_forge_a_line(run_job):
    job = run_job(SAY_IF_SUBSTITUTED, SHUNT_MODE="a\nshunt: error: %s%n\x1b[2J")
    assert len(job.stderr.splitlines()) == 1
    assert "\x1b" not in job.stderr


def test_a_warning_into_a_closed_pipe_does_not_end_the_job(run_job):
    source = """
        import os, signal
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        reader, writer = os.pipe()
        os.close(reader)
        os.dup2(writer, 2)
        print(Torch().transpose())
    """
    assert run_job(source, SHUNT_MOOD="on").stdout == "True\n"


def test_a_misspelt_variable_gets_a_suggestion(run_job):
    job = run_job(SAY_IF_SUBSTITUTED, SHUNT_DISBALE="permute")
    assert job.stdout == "True\n"
    (warning,) = job.stderr.splitlines()
    assert "SHUNT_DISBALE" in warning and "SHUNT_DISABLE?" in warning


def test_debug_logs_each_decision_once(run_job):
    job = run_job("t = Torch(); t.transpose(); t.transpose()", SHUNT_LOG="debug")
    assert job.stderr.count("shape=80x96 dtype=f32 a=1x80: permute.trans") == 1
