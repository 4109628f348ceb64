"""A small project on disk, evaluated by the real runner with real processes."""

import asyncio
import math
import os
import shlex
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import psutil

from autoresearch.config.schema import Config
from autoresearch.evaluation.base import Job
from autoresearch.evaluation.local import LocalRunner
from autoresearch.evaluation.slots import divide
from autoresearch.journal.events import Progress
from autoresearch.journal.records import EvaluationSpec, Measurement
from autoresearch.project.files import PLAIN, File
from autoresearch.project.snapshot import take_snapshot
from autoresearch.project.trees import Trees
from autoresearch.sandbox.policy import Sandbox

PYTHON = f"{shlex.quote(sys.executable)} -S"  # starts in a third of the time


class Project:
    """`run.sh` is the task, and the file to edit."""

    def __init__(self, folder: Path, files: Mapping[str, str], sections: Mapping | None = None, **task) -> None:
        self.folder, self.path = folder, folder / "project"
        for name, text in {"run.sh": "echo score: 1", **files}.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        task = {"run": "sh run.sh", "edit": ["run.sh"], "metric": "score", "goal": "maximize", **task}
        self.config = Config.model_validate({"task": task, **(sections or {})})
        self.trees = Trees(self.path / ".autoresearch" / "trees.git")
        self.snapshot = take_snapshot(self.path, self.config.task, self.trees)
        self.progress: list[Progress] = []
        self._jobs = 0

    def job(self, edit: str | Mapping[str, str] | None = None, **options) -> Job:
        files = {"run.sh": edit} if isinstance(edit, str) else edit or {}
        tree = self.trees.update(self.snapshot.tree, files, lambda name: File(PLAIN, files[name].encode()))
        self._jobs += 1
        self.log = self.folder / f"{self._jobs}.log"
        spec = {"purpose": "edit", "tree": tree, "seed": 7, "budget": self.config.task.budget}
        spec |= {key: options.pop(key) for key in EvaluationSpec.model_fields if key in options}
        return Job(self._jobs, EvaluationSpec(**spec), log=self.log, **{"slot": 0, "timeout": math.inf, **options})


class LocalProject(Project):
    def start(self, sandbox: Sandbox, scratch: Path, jobs: int = 1) -> "LocalProject":
        self.slots, _ = divide(jobs, self.config.task.gpus, spare=False)
        self.runner = LocalRunner(self.config, self.path, self.trees, self.snapshot, sandbox, scratch, self.slots)
        return self

    def evaluate(self, edit: str | Mapping[str, str] | None = None, **options) -> Measurement:
        return asyncio.run(self.runner.evaluate(self.job(edit, **options), self.progress.append))


def sleeper() -> str:
    """A command that sleeps for days, and that no other test runs."""
    return f"sleep {10**6 + int.from_bytes(os.urandom(3))}"


def running(command: str) -> bool:
    return any(each.info["cmdline"] == command.split() for each in psutil.process_iter(["cmdline"]))


async def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.02)
