"""`notify.command`: the user's own command, run on each new best and at the end."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from autoresearch.journal.events import BestChanged, Event, Progress, RunEnded
from autoresearch.journal.folder import RunFolder
from autoresearch.journal.state import RunState
from autoresearch.reports.headline import headline, standing

TIMEOUT_SECONDS = 30


class NotifyCommand:
    """A listener. The commands run in order on another thread, and their failure never fails the run."""

    def __init__(self, command: str, folder: RunFolder) -> None:
        self._command, self._folder = command, folder
        self._queue = ThreadPoolExecutor(1)

    def __call__(self, event: Event | Progress, state: RunState) -> None:
        if not isinstance(event, BestChanged | RunEnded):
            return
        ended = isinstance(event, RunEnded)
        value = state.final.value if state.final else state.best.value if state.best else None
        variables = {
            "EVENT": "end" if ended else "best",
            "RUN": state.name,
            "STATUS": state.status,
            "VALUE": "" if value is None else repr(value),
            "MESSAGE": f"Run {state.name} {standing(state) if ended else 'has a new best'}. {headline(state)}",
            "REPORT": str(self._folder.report),
        }
        self._queue.submit(self._run, {f"AUTORESEARCH_{name}": text for name, text in variables.items()})

    def close(self) -> None:
        self._queue.shutdown()

    def _run(self, variables: dict[str, str]) -> None:
        try:
            subprocess.run(
                self._command,
                shell=True,
                cwd=self._folder.project,
                env={**os.environ, **variables},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                timeout=TIMEOUT_SECONDS,
                check=True,
            )
        except (OSError, subprocess.SubprocessError) as error:
            print(f"notify.command failed: {error}", file=sys.stderr)
