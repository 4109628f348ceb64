"""Where runs live: `.autoresearch/runs/NAME` in the project."""

import fcntl
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from autoresearch.errors import UsageError
from autoresearch.journal.events import Steered
from autoresearch.journal.file import has_writer, read_state, try_lock
from autoresearch.journal.state import RunState

HOME = ".autoresearch"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def project(self) -> Path:
        return self.path.parent.parent.parent

    @property
    def journal(self) -> Path:
        return self.path / "journal.jsonl"

    @property
    def trees(self) -> Path:
        return self.path / "trees.git"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    def log(self, evaluation: int) -> Path:
        return self.path / "logs" / f"{evaluation}.log"

    def load(self) -> RunState:
        alive = has_writer(self.journal)  # asked first: a run that ends in between then reads as ended
        state = read_state(self.journal)
        if state.status == "running" and not alive and not state.awaits_edits:
            state.status, state.reason = "interrupted", "its process was killed"
        return state

    @classmethod
    def create(cls, project: Path, name: str | None) -> Self:
        """An empty folder for a new run. With no name it is named for the day, such as `jan02`."""
        runs = project / HOME / "runs"
        if name is not None and not re.fullmatch(r"\w[\w.-]{0,99}", name):
            raise UsageError(f'"{name}" cannot name a run. Use up to 100 letters, digits, ".", "_" and "-".')
        (project / HOME).mkdir(exist_ok=True)
        (project / HOME / ".gitignore").write_text("*\n")
        day, number = time.strftime("%b%d").lower(), 1
        while True:
            path = runs / (name or (day if number == 1 else f"{day}-{number}"))
            if name and path.is_dir() and not cls(path).journal.exists():
                return cls(path)  # left by a start that failed before its first event
            try:
                (path / "logs").mkdir(parents=True)
                return cls(path)
            except FileExistsError:
                if name:
                    raise UsageError(f"There is a run named {name}. Resume it, or pick another name.") from None
                number += 1

    @classmethod
    @contextmanager
    def claim(cls, project: Path, name: str | None) -> Iterator[Self]:
        """A new folder that no other process can take while it has no journal. If it never gets one, it goes."""
        folder = cls.create(project, name)
        with (folder.path / "start.lock").open("w") as lock:
            if not try_lock(lock.fileno(), fcntl.LOCK_EX) or folder.journal.exists():
                raise UsageError(f"Another process is starting a run named {folder.path.name}. Pick another name.")
            try:
                yield folder
            finally:
                Path(lock.name).unlink(missing_ok=True)
                if not folder.journal.exists():
                    shutil.rmtree(folder.path, ignore_errors=True)

    @classmethod
    def all(cls, project: Path) -> list[Self]:
        """The project's runs, the one written to last at the end."""
        journals = (project / HOME / "runs").glob("*/journal.jsonl")
        return [cls(journal.parent) for journal in sorted(journals, key=lambda path: path.stat().st_mtime_ns)]

    @classmethod
    def find(cls, project: Path, run: str | Path | None = None) -> Self:
        """The run with this name or in this folder; by default the latest."""
        for path in (project / HOME / "runs" / run, Path(run)) if run else ():
            if cls(path).journal.is_file():
                return cls(path.resolve())
        runs = cls.all(project)
        if not runs:
            raise UsageError(f"There is no run in {project}. Start one with `autoresearch run`.")
        if run:
            raise UsageError(f"There is no run {run}. The latest: {', '.join(each.path.name for each in runs[-10:])}.")
        return runs[-1]


class Inbox:
    def __init__(self, run: Path) -> None:
        self._folder = run / "inbox"
        self._stop = self._folder / "stop"
        self._folder.mkdir(exist_ok=True)

    def ask_to_stop(self) -> None:
        self._stop.touch()

    def take_stop(self) -> bool:
        asked = self._stop.exists()
        if asked:
            self._stop.unlink()
        return asked

    def leave_note(self, text: str) -> None:
        draft = self._folder / f"{time.time_ns()}.draft"
        draft.write_text(text, encoding="utf-8")
        draft.rename(draft.with_suffix(".note"))

    def deliver(self, known: Sequence[Steered], record: Callable[[Steered], None]) -> None:
        for path in sorted(self._folder.glob("*.note")):
            if all(note.id != path.stem for note in known):  # a kill may have left it in both places
                record(Steered(id=path.stem, text=path.read_text(encoding="utf-8")))
            path.unlink()
