"""A slot's folders, and the policy, environment and time limit of the commands that run in them."""

import os
import shutil
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from autoresearch.config.schema import Config
from autoresearch.evaluation.base import Job
from autoresearch.evaluation.slots import Slot
from autoresearch.journal.records import Snapshot
from autoresearch.project.folders import remove
from autoresearch.project.trees import Trees
from autoresearch.project.workspace import Workspace
from autoresearch.sandbox.grants import base_policy, task_commands, task_environment
from autoresearch.sandbox.policy import Command, Policy, Sandbox
from autoresearch.sandbox.toolchains import missing_paths

_HELPER = Path(__file__).parent / "autoresearch_scorer.py"
_MISSING = "missing-paths"  # a file beside the run's logs, so that it lasts through a resume
_COPIED_BYTES = 256_000_000  # of loose input files, for each slot
# Seconds for a stage other than `run`: a multiple of the baseline's time for it, or a fixed limit if that is unknown.
_LEAST_LIMIT, _BASELINE_MULTIPLE, _FIXED_LIMIT = 60.0, 10, 1800.0


def loose_files(config: Config, project: Path, snapshot: Snapshot) -> dict[str, Path]:
    """Inputs that a workspace gets its own copy of. A task often overwrites a single file such as model.pt."""
    granted = {project / name for name in config.sandbox.write}
    files = {name: project / name for name in snapshot.inputs}
    sizes = {name: path.stat().st_size for name, path in files.items() if path.is_file() and not path.is_symlink()}
    names = sorted(sizes, key=sizes.__getitem__)
    totals = accumulate(map(sizes.__getitem__, names))
    fitting = (name for name, total in zip(names, totals, strict=True) if total <= _COPIED_BYTES)
    return {name: files[name] for name in fitting if files[name] not in granted}


@dataclass(frozen=True)
class EvaluationContext:
    """What the slots share."""

    config: Config
    project: Path
    trees: Trees
    snapshot: Snapshot
    sandbox: Sandbox
    baseline_seconds: dict[str, float] = field(default_factory=dict)  # by stage

    def time_limit(self, stage: str, job: Job) -> float:
        if stage == "run":
            return job.timeout
        usual = self.baseline_seconds.get(stage)
        return max(job.timeout, _FIXED_LIMIT if usual is None else max(_LEAST_LIMIT, _BASELINE_MULTIPLE * usual))


@dataclass(frozen=True)
class SlotWorkspace:
    context: EvaluationContext
    slot: Slot
    folder: Path

    @cached_property
    def edited(self) -> Workspace:
        context = self.context
        copies = loose_files(context.config, context.project, context.snapshot)
        return self._copy(context.snapshot, "copy", context.config.task.cache, copies)

    @cached_property
    def original(self) -> Workspace:
        """The scorer's copy, in which the hidden paths show like inputs."""
        snapshot = self.context.snapshot
        hidden = tuple(name for name in snapshot.hidden if not name.startswith("/"))
        shown = snapshot.model_copy(update={"inputs": tuple(dict.fromkeys(snapshot.inputs + hidden)), "hidden": ()})
        return self._copy(shown, "scorer", (), {})

    @cached_property
    def helper(self) -> Path:
        """A folder that holds the scorer's helper and nothing else to import."""
        folder = self.empty("helper")
        shutil.copy(_HELPER, folder)
        return folder

    def empty(self, name: str) -> Path:
        remove(self.folder / name)
        (self.folder / name).mkdir(parents=True)
        return self.folder / name

    def policy(self, job: Job, temp: Path, *, scorer: bool = False) -> Policy:
        context, copy = self.context, (self.original if scorer else self.edited).folder
        settings, first = context.config.sandbox, job.first_run
        missing = frozenset(filter(None, os.fsdecode(job.log.with_name(_MISSING).read_bytes()).split("\0")))
        return base_policy(
            settings, context.snapshot, context.project, copy, temp, scorer=scorer, first_run=first, missing=missing
        )

    def record_missing(self, job: Job) -> None:
        """Note, once for each run and machine, the paths that evaluations must not see if an agent creates them."""
        record, context = job.log.with_name(_MISSING), self.context
        if not record.exists() or (job.first_run and job.spec.purpose == "baseline"):
            copy, config = self.edited.folder, context.config
            policy = base_policy(config.sandbox, context.snapshot, context.project, copy, copy, scorer=True)
            record.write_bytes(os.fsencode("\0".join(missing_paths(task_commands(config.task), policy))))

    def command(self, job: Job, line: str, policy: Policy, out: Path) -> Command:
        config = self.context.config
        env = self.slot.environment(task_environment(config.sandbox, policy, offline=not policy.network))
        env["AUTORESEARCH_BUDGET"] = f"{job.spec.budget:.15g}"
        env["AUTORESEARCH_SEED"] = str(job.spec.seed)
        env["AUTORESEARCH_OUT"] = str(out)
        return Command(("/bin/sh", "-c", line), env, cores=self.slot.cores)

    def _copy(self, snapshot: Snapshot, name: str, cache: tuple[str, ...], copies: dict[str, Path]) -> Workspace:
        context = self.context
        return Workspace(
            context.trees, snapshot, self.folder / name, context.sandbox.input_root(context.project), cache, copies
        )
