"""What the views cost on a short run and on a long one. The runs are synthetic; the views are the shipped ones.

Needs the dev extra, and chromium and chromedriver on the PATH.
"""

import contextlib
import io
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from selenium.webdriver import Chrome

from autoresearch.journal.events import RunStarted
from autoresearch.journal.file import read_events
from autoresearch.journal.folder import RunFolder
from autoresearch.journal.state import RunState
from autoresearch.reports.formats import render
from autoresearch.reports.terminal.live import LiveView
from tests.support.browser import open_browser
from tests.support.journals import long_run

SIZES = (20, 2000)
REPEATS = 5
# Two frames after the load, the first has been painted.
PAINTED = "requestAnimationFrame(() => requestAnimationFrame(() => arguments[0](performance.now() / 1000)))"


def seconds_to_write(folder: RunFolder, state: RunState) -> float:
    began = time.perf_counter()
    folder.report.write_text(render(folder, state, "html"), encoding="utf-8")
    return time.perf_counter() - began


def seconds_to_open(browser: Chrome, folder: RunFolder) -> float:
    browser.get("about:blank")
    browser.get(folder.report.as_uri())
    seconds = float(browser.execute_async_script(PAINTED))
    assert browser.execute_script("return Object.keys(Chart.instances).length") == 2
    return seconds


def seconds_for_an_event(folder: RunFolder) -> float:
    start, *events = read_events(folder.journal)
    assert isinstance(start, RunStarted)
    state, spent = RunState(start), 0.0
    with contextlib.redirect_stdout(io.StringIO()), LiveView() as view:
        for event in events:
            state.apply(event)
            began = time.perf_counter()
            view(event, state)
            spent += time.perf_counter() - began
    return spent / len(events)


def typical(measure: Callable[..., float], *arguments: object) -> float:
    return median(measure(*arguments) for _ in range(REPEATS))


def main() -> None:
    browser = open_browser() or sys.exit("This benchmark needs chromium and chromedriver on the PATH.")
    print(f"Medians of {REPEATS}.\n")
    print("| iterations | write the page | its size | open it, to the first paint | live lines, for each event |")
    print("|---:|---:|---:|---:|---:|")
    with browser, tempfile.TemporaryDirectory() as project:
        for size in SIZES:
            story = long_run(Path(project), size, f"run-{size}")
            written = typical(seconds_to_write, story.folder, story.state)
            megabytes = story.folder.report.stat().st_size / 1e6
            opened = typical(seconds_to_open, browser, story.folder)
            each = typical(seconds_for_an_event, story.folder)
            print(f"| {size:,} | {written:.2f} s | {megabytes:.1f} MB | {opened:.2f} s | {each * 1000:.3f} ms |")


if __name__ == "__main__":
    main()
