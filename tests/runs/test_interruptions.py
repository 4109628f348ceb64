"""Stopping, killing and resuming."""

import fcntl
import os
import resource
import signal
import termios

import pytest

from autoresearch.journal.events import FORMAT
from benchmarks.soak import soak
from support.project import finish, restore_signals, scoring, until


@pytest.fixture
def gated(project):
    """A run whose first edit is being evaluated, and will be until the gate opens."""
    (shared := project.root / "shared").mkdir()
    gate = shared / "gate"
    wait = f"grep -q 0 task.sh || {{ touch {shared}/waiting; until [ -e {gate} ]; do sleep 0.05; done; }}"
    project.configure(task={"run": f"{wait}; sh task.sh"}, sandbox={"write": [str(shared)]})
    run = project.spawn("run")
    until((shared / "waiting").exists)
    yield run, gate
    run.kill()
    run.communicate()


def test_stop_ends_after_the_work_in_flight_and_a_second_writer_is_refused(project, gated):
    run, gate = gated
    assert "Another process" in project.cli("resume", status=2)
    assert project.report()["status"] == "running"
    project.cli("steer", "Mind the <gap>")
    project.cli("stop")
    until(lambda: project.events("noticed"))
    gate.touch()
    finish(run)
    assert (project.report()["status"], project.outcomes()) == ("stopped", ["keep"])

    project.cli("steer", "And the step")
    project.cli("resume")
    assert project.outcomes() == ["keep"] * 3
    assert ["Mind the <gap>" in each and "And the step" in each for each in project.prompts()] == [False, True, True]


def test_one_ctrl_c_finishes_the_work_in_flight(project, gated):
    run, gate = gated
    os.killpg(run.pid, signal.SIGINT)  # as a terminal sends it
    until(lambda: project.events("noticed"))
    gate.touch()
    finish(run, 130)
    assert (project.report()["status"], project.outcomes()) == ("interrupted", ["keep"])


@pytest.mark.parametrize(
    ("signals", "status"),
    [([signal.SIGINT] * 2, 130), ([signal.SIGTERM], 143), ([signal.SIGKILL], -9)],
    ids=["two Ctrl-C", "kill", "kill -9"],
)
def test_a_hard_stop_leaves_nothing_and_the_paid_edit_survives(project, gated, signals, status):
    run, gate = gated
    for count, number in enumerate(signals):
        until(lambda count=count: len(project.events("noticed")) == count)
        os.killpg(run.pid, number)
    finish(run, status)
    until(lambda: not project.processes())
    assert (project.report()["status"], project.outcomes()) == ("interrupted", [])

    gate.touch()
    project.cli("resume")
    assert project.outcomes() == ["keep"] * 3 and len(project.prompts()) == 3 and not project.scratch()


def test_resume_takes_another_ladder_but_not_another_measure(project):
    project.agent(scoring("-$((N + 1))"))
    project.cli("run", "--iterations", 4)
    assert "task.metric" in project.cli("resume", "--set", "task.metric=other", status=2)
    project.configure(task={"run": "bash task.sh"})
    assert "task.run" in project.cli("resume", status=2)
    project.configure(ladder={"rungs": ["small"]})
    project.cli("resume", "--iterations", 5)
    assert [each["model"] for each in project.report()["iterations"]] == [*["haiku"] * 3, "sonnet", "small"]


def test_a_full_disk_stops_the_run_cleanly_and_it_resumes(project):
    def fill_at_12_kilobytes():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))

    project.configure(limits={"iterations": 12})
    assert "space" in project.cli("run", status=1, preexec_fn=fill_at_12_kilobytes)
    assert 0 < len(project.outcomes()) < 12
    project.cli("resume")
    assert project.outcomes() == ["keep"] * 12


def test_a_short_soak(tmp_path):
    tally = soak(tmp_path, kills=6, seed=1)
    assert tally["kills"] == 6 and tally["iterations"] > 0


def test_a_journal_cut_in_mid_line_resumes_and_a_newer_one_is_refused_untouched(project):
    project.cli("run")
    journal = project.load().folder.journal
    whole = journal.read_bytes()
    journal.write_bytes(newer := whole.replace(b'"format":%d' % FORMAT, b'"format":99')[:-9])
    assert "format 99" in project.cli("resume", status=2) and journal.read_bytes() == newer
    journal.write_bytes(whole[: whole.rindex(b'"type":"judged"')])
    assert "interrupted" in project.cli("status")
    project.cli("resume")
    assert project.outcomes() == ["keep"] * 3 and len(project.prompts()) == 3


def test_a_run_goes_on_when_its_terminal_closes(project):
    project.agent(f"[ $N = 1 ] && until [ -e $OUTSIDE/closed ]; do sleep 0.05; done; {scoring('$((N + 1))')}")
    project.env["TERM"] = "xterm"
    terminal, far_end = os.openpty()
    run = project.spawn(
        "run",
        stdout=far_end,
        stderr=far_end,
        preexec_fn=lambda: (restore_signals(), fcntl.ioctl(far_end, termios.TIOCSCTTY, 0)),
    )
    os.close(far_end)
    shown = b""
    while b"keep" not in shown:
        shown += os.read(terminal, 4096)
    os.close(terminal)
    (project.outside / "closed").touch()
    assert run.wait(60) == 0 and project.outcomes() == ["keep"] * 3
