"""A manual run, served to an outside agent over MCP."""

from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from autoresearch.errors import AutoresearchError
from autoresearch.journal.state import Iteration
from autoresearch.reports.detail import RunFiles
from autoresearch.reports.terminal.status import trial_answer, verdict
from autoresearch.runs.run import Run, load, start

Answer = dict[str, Any]

WAIT_SECONDS = 45.0  # clients commonly give up on a call after a minute
SHOWN_CHARACTERS = 8_000
INSTRUCTIONS = """Improve this project against its measured number.
Call `start` on the unedited code, and read `prompt`. Then repeat: edit the files yourself, and call `try_edit`.
`trial` runs them first, if you like. After anything but a keep, mend the edit or call `reset`. End with `stop`.
When an answer says "running", call `wait` until it is done."""


class Tools:
    """Each public method is a tool. Slow work goes on in the background, one piece at a time."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._worker = futures.ThreadPoolExecutor(1)
        self._work: futures.Future[Answer] | None = None

    def start(
        self, name: str | None = None, iterations: int | None = None, wait_seconds: float = WAIT_SECONDS
    ) -> Answer:
        """Open a run, and measure the baseline on the files as they are now."""
        settings = {} if iterations is None else {"limits.iterations": iterations}
        return self._begin(
            lambda: _status(start(self._project, name=name, settings=settings, manual=True)), wait_seconds
        )

    def prompt(self) -> str:
        """The task, the best code, what has been tried, and the user's notes."""
        with self._run() as run:
            return run.prompt()

    def try_edit(self, message: str, wait_seconds: float = WAIT_SECONDS) -> Answer:
        """Evaluate and judge the files as they are now. `message` is the idea behind the edit."""
        with self._run() as run:
            return self._begin(lambda: _verdict_answer(run, run.try_edit(message)), wait_seconds)

    def trial(self, seconds: float | None = None, wait_seconds: float = WAIT_SECONDS) -> Answer:
        """Run the files as they are now, with no verdict and no iteration used. `seconds` is a shorter budget."""

        def work() -> Answer:
            ran = run.trial(seconds)
            return {"status": "done", **trial_answer(run.folder, run.state, ran)}

        with self._run() as run:
            return self._begin(work, wait_seconds)

    def show(self, iteration: int) -> Answer:
        """An iteration's reasoning, diff and log."""
        with self._run() as run:
            found = RunFiles(run.folder, run.state).detail(run.state.iteration(iteration), SHOWN_CHARACTERS)
        return {**dict(found.facts), **dict(found.texts), "Diff": found.diff, "Log": found.log}

    def tune(self, wait_seconds: float = WAIT_SECONDS) -> Answer:
        """Let the free tuner try other values for the best code's `# tune:` marks. Your files stay as they are."""
        with self._run() as run:
            return self._begin(lambda: _verdict_answer(run, run.try_tuner()), wait_seconds)

    def wait(self, wait_seconds: float = WAIT_SECONDS) -> Answer:
        """The answer of the call that said "running"."""
        if not self._work:
            raise ToolError("Nothing is running.")
        if not futures.wait([self._work], wait_seconds).done:
            return {"status": "running", "next": "Call `wait`."}
        with _tool_errors():
            return self._work.result()

    def status(self) -> Answer:
        """Where the latest run stands."""
        with self._run() as run:
            return _status(run)

    def reset(self, iteration: int | None = None) -> Answer:
        """Put the best code back in the folder, or an iteration's to build on. What it replaces is saved."""
        with self._run() as run:
            changed, saved = run.reset(iteration)
        return {"changed": changed, "saved_in": str(saved) if changed else None}

    def stop(self, wait_seconds: float = WAIT_SECONDS) -> Answer:
        """End the run, and measure its result afresh."""

        def finish() -> Answer:
            run.stop()
            return _status(run)

        with self._run() as run:
            return self._begin(finish, wait_seconds)

    def _begin(self, work: Callable[[], Answer], wait_seconds: float) -> Answer:
        if self._work and not self._work.done():
            raise ToolError("An evaluation is still running. Call `wait` first.")
        self._work = self._worker.submit(work)
        return self.wait(wait_seconds)

    @contextmanager
    def _run(self) -> Iterator[Run]:
        with _tool_errors():
            yield load(project=self._project)


@contextmanager
def _tool_errors() -> Iterator[None]:
    try:
        yield
    except AutoresearchError as error:
        raise ToolError(str(error)) from None


def _verdict_answer(run: Run, iteration: Iteration | None) -> Answer:
    return {"status": "judged", **verdict(run.state, iteration, "`reset`", "`stop`")}


def _status(run: Run) -> Answer:
    summary = run.summary()
    status = "open" if run.state.awaits_edits else summary["status"]
    return summary | {"status": status} | {key: summary[key][-10:] for key in ("iterations", "calls", "trials")}


def serve(project: Path) -> None:
    server, tools = MCPServer("autoresearch", instructions=INSTRUCTIONS, log_level="WARNING"), Tools(project)
    for name in vars(Tools):
        if not name.startswith("_"):
            server.add_tool(getattr(tools, name))
    server.run()
