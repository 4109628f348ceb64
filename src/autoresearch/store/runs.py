"""Where runs live: `.autoresearch/runs/NAME` in the project."""

import fcntl
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from autoresearch.model.errors import UsageError
from autoresearch.model.state import RunState
from autoresearch.store.journal import has_writer, read_state, try_lock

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
        if state.status == "running" and not alive and not state.start.manual:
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
