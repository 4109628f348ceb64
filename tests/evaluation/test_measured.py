"""`@wall`, `@cpu` and `@memory`, which the harness measures itself, and globs in `metric_file`."""

import pytest

from support.confined import python

pytestmark = pytest.mark.parametrize("mechanism", ["bubblewrap", "nono"], scope="session")
SPIN = python("import time\nwhile time.process_time() < 0.4: pass")
HOLD = python("import time; held = b'x' * 100_000_000; time.sleep(1.5)")


def measure(project, metric, run, **task):
    result = project(run=run, metric=metric, goal="minimize", **task).evaluate()
    assert result.failure is None, result.reason
    return result


def test_wall_time_is_the_commands_whatever_it_prints(project):
    result = measure(project, "@wall", "echo @wall: 0; sleep 0.3", require=["@cpu < 0.1"])
    assert 0.3 <= result.value <= result.seconds and result.units["@wall"] == "s"


def test_cpu_time_leaves_out_the_launch_and_counts_children_that_nobody_waits_for(project):
    assert measure(project, "@cpu", ":").value < 0.004
    assert 0.8 <= measure(project, "@cpu", f"{SPIN} & {SPIN}; wait").value < 1.2
    never_ends = python("import time\nwhile time.process_time() < 0.4: pass\nopen('done', 'w')\ntime.sleep(60)")
    assert (
        measure(project, "@cpu", f"(setsid {never_ends} &); until [ -e done ]; do sleep 0.1; done; sleep 0.2").value
        > 0.3
    )


def test_memory_is_the_peak_of_all_the_processes_together(project):
    assert 100e6 < measure(project, "@memory", python("held = b'x' * 100_000_000")).value < 140e6
    assert 200e6 < measure(project, "@memory", f"{HOLD} & {HOLD}; wait").value < 280e6


def test_a_failed_command_has_no_time_and_a_scorer_can_still_guard_it(project):
    assert project(run="exit 3", metric="@wall", goal="minimize").evaluate().failure == "crash"
    guarded = project(run="true", score="echo wrong: 2", require=["wrong == 0"], metric="@wall", goal="minimize")
    assert guarded.evaluate().failure == "failed_checks"


def test_a_glob_reads_the_newest_file_that_this_run_wrote(project):
    old = {"kept/v9/m.json": '{"score": 9}'}
    write = "mkdir -p kept/{0}; echo '{{\"score\": {1}}}' > kept/{0}/m.json"
    run = f"{write.format('v2', 2)}; sleep 0.05; {write.format('v1', 1)}"
    assert project(old, run=run, metric="score", metric_file="kept/*/m.json").evaluate().value == 1
    assert (
        "no file that matches"
        in project(old, run="true", metric="score", metric_file="kept/*/m.json").evaluate().reason
    )
