import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest
from rich.console import Console

from autoresearch.errors import UsageError
from autoresearch.journal import events as ev
from autoresearch.reports.terminal.live import Footer, LiveView, seconds_left
from autoresearch.reports.terminal.status import print_iteration, print_result, print_status
from autoresearch.text import plain
from support.journals import Story, long_run, short_run

HOSTILE = "[bold]x[/oops] :smile: \x1b]0;title\x07\x1b[2J"
LIVE_RUN = """
import time
from pathlib import Path
from support.journals import short_run
from autoresearch.reports.terminal.status import print_result, print_status
from autoresearch.reports.terminal.live import LiveView
with LiveView() as view:
    story = short_run(Path.cwd(), listener=view).iterate("discard", 0.5, "a very long idea " * 9)
    story.propose()
    while view._lines:  # until the view has drawn them
        time.sleep(0.01)
    story.end(value=0.92, low=0.91, high=0.93)
print_result(story.folder, story.state)
print_status(story.folder, story.state)
"""


@pytest.fixture(autouse=True)
def no_forced_terminal(monkeypatch):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)


def python(script, folder, stdout, **env):
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "TERM": "xterm-256color", "COLUMNS": "80"} | env
    return subprocess.Popen([sys.executable, "-c", script], cwd=folder, stdout=stdout, stderr=subprocess.PIPE, env=env)


def on_a_terminal(folder, **env):
    reader, writer = pty.openpty()
    output = b""
    with python(LIVE_RUN, folder, writer, **env) as process, os.fdopen(reader, "rb", buffering=0) as screen:
        os.close(writer)
        try:
            while chunk := screen.read(4096):
                output += chunk
        except OSError:  # how Linux says that the other end has closed
            pass
        assert process.stderr.read() == b""
    return output.decode()


def test_a_terminal_gets_colour_and_a_footer_within_80_columns(tmp_path):
    output = on_a_terminal(tmp_path)
    assert "\x1b[1;32mkeep" in output
    assert "best 0.93  5/20 iterations  cost $0.65 of $10.00" in plain(output)
    assert output.rindex("\x1b[?25h") > output.rindex("\x1b[?25l"), "the cursor is shown again"
    assert all(len(line) <= 80 for line in plain(output).splitlines())


def test_no_color_is_honoured(tmp_path):
    output = on_a_terminal(tmp_path, NO_COLOR="1")
    assert "keep" in output
    assert not re.search(r"\x1b\[(\d+;)*3\d[;m]", output)


def test_a_reader_that_leaves_does_not_end_the_run(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with python(LIVE_RUN, tmp_path, writer) as process:
        os.close(writer)
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_locale_that_lacks_a_letter_does_not_end_the_run(tmp_path):
    script = LIVE_RUN.replace("a very long idea", r"\u03b2")
    output, errors = python(script, tmp_path, subprocess.PIPE, PYTHONIOENCODING="ascii").communicate()
    assert (b"? ? ?" in output, errors) == (True, b"")


def test_a_pipe_gets_plain_lines(capsys):
    with LiveView() as view:
        story = short_run(listener=view).iterate("discard", 0.5, HOSTILE)
        story.tell(ev.BestChanged, evaluation=1, reason="iteration 3 was luck")
        view(ev.Progress(evaluation=0, stage="run"), story.state)
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()] == [
        "Run jan02: maximize val_accuracy",
        "baseline 0.8 your code as it stands",
        "0 haiku/high keep 0.85 Wider layers",
        "1 haiku/high discard 0.84 More dropout",
        "2 haiku/high crash exit status 1 (Mixed precision)",
        "Ladder at sonnet/high: haiku has stopped paying",
        "3 sonnet/high keep 0.93 A convolution",
        "4 haiku/high discard 0.5 [bold]x[/oops] :smile:",
        "Iteration 3 was luck.",
    ]


def test_the_footer_shows_the_evaluation_in_flight():
    story, footer, console = short_run(), Footer(), Console(width=80, markup=False)
    story.propose()
    story.tell(ev.EvaluationStarted, evaluation=5, purpose="edit", iteration=4, tree="t", seed=0, slot=0)
    footer.follow(ev.Progress(evaluation=5, stage="run", seconds=150, value=0.77), story.state)
    with console.capture() as capture:
        console.print(footer)
    words = capture.get().split()
    assert words[:4] == ["4", "haiku", "run", "━" * 12]
    assert "0.77" in words


def test_the_time_left_is_to_the_nearest_limit():
    state = short_run(config={"limits": {"iterations": 8}}).state
    assert seconds_left(state) == pytest.approx(state.seconds)
    state = short_run(config={"limits": {"iterations": 8, "time": 2000}}).state
    assert seconds_left(state) == pytest.approx(2000 - state.seconds)


def test_status_shows_only_the_recent_rows(tmp_path, capsys):
    story = long_run(tmp_path, 30)
    print_status(story.folder, story.state)
    numbers = [line.split()[0] for line in capsys.readouterr().out.splitlines() if "opus/high  " in line]
    assert numbers == [str(number) for number in range(20, 30)]


def test_status_loads_no_heavy_library(tmp_path):
    short_run(tmp_path)
    script = """
import sys, pathlib
from autoresearch.journal.folder import RunFolder
from autoresearch.reports.terminal.status import print_status
folder = RunFolder.find(pathlib.Path.cwd())
print_status(folder, folder.load())
print({"jinja2", "pygit2", "numpy", "scipy"} & set(sys.modules))
"""
    output, _ = python(script, tmp_path, subprocess.PIPE).communicate()
    assert b"interrupted" in output
    assert output.endswith(b"set()\n")


def test_show_gives_the_reasoning_diff_curve_and_log_as_text(tmp_path, capsys):
    curve = {"name": "loss", "points": [(1, 3.0), (2, 2.0), (3, 1.0)], "count": 3}
    story = (
        Story(tmp_path).baseline().iterate("keep", 0.9, HOSTILE, log=f"10%\r99%\r\n{HOSTILE}", result={"curve": curve})
    )
    print_iteration(story.folder, story.state, 0)
    output = capsys.readouterr().out
    assert output.startswith("Iteration 0 by haiku/high: keep, val_accuracy 0.9\n")
    assert "-setting_0 = 0\n+setting_0 = 1\n" in output
    assert "3 █▅▁ 1" in output
    assert "Log\n99%\n" in output
    assert output.count("[bold]x[/oops] :smile:") == 2
    assert "\x1b" not in output


@pytest.mark.parametrize("number", [-1, 4])
def test_show_names_the_iterations_that_there_are(number):
    with pytest.raises(UsageError, match="0 to 3"):
        print_iteration(None, short_run().state, number)


def test_the_result_ends_with_the_report_and_the_next_command(tmp_path, capsys):
    story = short_run(tmp_path).end(value=0.92)
    story.folder.report.touch()
    print_result(story.folder, story.state)
    *_, report, command = lines = capsys.readouterr().out.splitlines()
    assert "val_accuracy: 0.8 -> 0.92" in lines
    assert report.endswith("report.html")
    assert "autoresearch apply jan02" in command
