"""Evaluates trees on this machine."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path

from autoresearch.config.schema import MEASURED, Config
from autoresearch.errors import Fault, TransientFault
from autoresearch.evaluation import outputs
from autoresearch.evaluation.base import Job
from autoresearch.evaluation.logs import Log, open_log, sealed_log
from autoresearch.evaluation.scorer_server import serve_children
from autoresearch.evaluation.shared_memory import Files, LeftoverGuard, changed_files
from autoresearch.evaluation.slots import Slot
from autoresearch.evaluation.stage import Stage, StageName, describe_status
from autoresearch.evaluation.workspace import EvaluationContext, SlotWorkspace
from autoresearch.journal.events import Progress
from autoresearch.journal.records import FINAL_PURPOSES, Failure, Measurement, Snapshot
from autoresearch.metrics.files import read_metric_file
from autoresearch.metrics.result import Figures
from autoresearch.metrics.values import NoValue
from autoresearch.project.folders import remove
from autoresearch.project.paths import matcher
from autoresearch.project.seeds import reseeded_command, reseeded_tree
from autoresearch.project.trees import Trees
from autoresearch.sandbox.policy import Sandbox
from autoresearch.sandbox.refusals import explain_block
from autoresearch.sandbox.scratch import scratch_root
from autoresearch.sandbox.usage import GATE_LINE
from autoresearch.text import format_duration

_TRY_AGAIN = 75  # EX_TEMPFAIL
_FULL_DISK = 16 << 20  # bytes free


class LocalRunner:
    """The sandbox and the scratch folder stay the caller's to close."""

    def __init__(
        self,
        config: Config,
        project: Path,
        trees: Trees,
        snapshot: Snapshot,
        sandbox: Sandbox,
        scratch: Path,
        slots: Sequence[Slot],
    ) -> None:
        if config.task.metric_file:
            outputs.result_place(config.task.metric_file)  # refuses a bad one before anything runs
        context = EvaluationContext(config, project, trees, snapshot, sandbox)
        self._workspaces = [
            SlotWorkspace(context, slot, scratch / f"slot{number}") for number, slot in enumerate(slots)
        ]
        # Copies of their own, so that what a trial leaves in task.cache reaches no evaluation.
        self._trial_workspaces = [
            SlotWorkspace(context, slot, scratch / f"trial{number}") for number, slot in enumerate(slots)
        ]
        self.hardware = slots[0].describe()
        self._guard = LeftoverGuard(len(slots), on_cluster=bool(config.search.cluster))

    async def evaluate(self, job: Job, report: Callable[[Progress], None]) -> Measurement:
        try:
            with open_log(job.log) as log:
                return await self._measure(job, log, report)
        except OSError as error:
            place = f" ({os.fsdecode(error.filename)!r})" if error.filename else ""
            raise Fault(
                f"This machine could not run an evaluation: {error.strerror or error}{place}. Fix it, then resume."
            ) from error

    async def close(self) -> None:
        """There is nothing to release between evaluations."""

    async def _measure(self, job: Job, log: Log, report: Callable[[Progress], None]) -> Measurement:
        workspaces = self._trial_workspaces if job.spec.purpose == "trial" else self._workspaces
        workspace, costs = workspaces[job.slot], list[float]()
        workspace.record_missing(job)

        async def measure(hidden: Files = ()) -> Measurement:
            if costs:
                log.heading("again, since a file in /dev/shm that an earlier evaluation may have left was opened")
            if job.spec.purpose in FINAL_PURPOSES:
                remove(workspace.edited.folder)  # a reset alone would keep task.cache
            result = await StageSequence(workspace, job, log, report, hidden).measure()
            costs.append(result.cost_usd)
            return result

        if workspace.context.sandbox.name != "nono" or job.first_run:
            return await measure()
        policy = workspace.policy(job, workspace.folder, scorer=True)
        granted = (scratch_root(), policy.project, *policy.inputs, *policy.read, *policy.write)
        result = await self._guard.measure(job.slot, partial(changed_files, job.run_began, granted), measure)
        return result.model_copy(update={"cost_usd": sum(costs)})


class _Failed(Exception):
    def __init__(self, failure: Failure, reason: str, stage: Stage | None = None) -> None:
        self.failure, self.reason, self.stage = failure, reason, stage  # the stage whose output explains it


class StageSequence:
    """One pass through build, checks, run and score."""

    def __init__(
        self,
        workspace: SlotWorkspace,
        job: Job,
        log: Log,
        report: Callable[[Progress], None],
        hidden: Files,
    ) -> None:
        self._workspace, self._job, self._log, self._report = workspace, job, log, report
        self._hidden = hidden  # from every stage, in addition to what the settings hide
        self._context = workspace.context
        self._task = workspace.context.config.task
        self._temp, self._out = workspace.empty("tmp"), workspace.empty("out")
        self._stages: list[Stage] = []
        self._run: Stage | None = None
        self._reporter: Stage | None = None  # the stage that reports the metric
        self._figures: Figures | None = None

    async def measure(self) -> Measurement:
        try:
            await self._prepare()
            value = await self._measure_value()
            test = await self._score_test() if self._job.test and self._task.holdout else None
        except _Failed as failed:
            return self._explain(failed)
        return self._facts().model_copy(update={"value": value, "test": test})

    async def _prepare(self) -> None:
        """Leave the copy built and checked, with nothing in it that the checks made: they are not on the budget."""
        await self._build()
        if self._task.checks and self._job.checks:
            copy, cached = self._workspace.edited.folder, matcher(self._task.cache)
            before = outputs.stamp_files(copy, cached)
            temp, out = self._workspace.empty("checks-tmp"), self._workspace.empty("checks-out")
            await self._execute(self._stage("checks", self._task.checks, temp, out), self._log)
            if not outputs.remove_new_files(copy, before, cached):
                await self._build()

    async def _build(self) -> None:
        self._workspace.edited.reset(self._reseeded(self._job.spec.tree))
        if self._task.build:
            out = self._workspace.empty("build-out")
            await self._execute(self._stage("build", self._task.build, self._temp, out), self._log)

    async def _measure_value(self) -> float:
        self._run = self._stage("run", self._task.run, self._temp, self._out)
        if self._task.score:
            await self._execute(self._run, self._log)
            self._check_predictions()
            self._reporter = self._scorer("val")
            async with self._serving(self._reporter):
                value, self._figures = await self._execute_for_value(self._reporter, self._log)
        else:
            self._reporter = self._run
            value, self._figures = await self._execute_for_value(self._run, self._log)
        if breach := self._figures.breach():
            raise _Failed("failed_checks", f"{breach}.")
        return value

    async def _score_test(self) -> float:
        """Only the number leaves here, since anything else could reach a prompt."""
        stage, sealed = self._scorer("test"), sealed_log(self._job.log)
        try:
            with open_log(sealed) as log:
                async with self._serving(stage):
                    return (await self._execute_for_value(stage, log))[0]
        except _Failed as failed:
            raise _Failed(failed.failure, f"task.score failed on the test split; see {sealed.name}.") from None

    def _check_predictions(self) -> None:
        if unsafe := outputs.first_unsafe_path(self._out):
            name = os.path.normpath(f"AUTORESEARCH_OUT/{unsafe}")
            raise _Failed("crash", f"{name!a} is a link, a special file or an unsearchable folder. Write plain files.")

    def _stage(self, name: StageName, line: str, temp: Path, out: Path, *, scorer: bool = False) -> Stage:
        line = reseeded_command(line, self._job.spec.reseed, self._job.spec.seed)
        policy = self._workspace.policy(self._job, temp, scorer=scorer)
        policy = replace(policy, write=(*policy.write, out), hidden=policy.hidden + self._hidden)
        measure = tuple(each for each in self._task.tracked_names if each in MEASURED and name == "run")
        command = self._workspace.command(self._job, GATE_LINE * bool(measure) + line, policy, out)
        command = replace(command, timeout=self._context.time_limit(name, self._job), measure=measure)
        return Stage(name, self._task, command, policy)

    def _reseeded(self, tree: str) -> str:
        return reseeded_tree(self._context.trees, tree, self._job.spec.reseed, self._job.spec.seed)

    def _scorer(self, split: str) -> Stage:
        # The scorer's seeds move with the run's, or the two could split the data differently and leak test rows.
        self._workspace.original.reset(self._reseeded(self._context.snapshot.tree))
        stage = self._stage("score", self._task.score or "", self._workspace.empty("score-tmp"), self._out, scorer=True)
        stage.command = replace(stage.command, env={**stage.command.env, "AUTORESEARCH_SPLIT": split})
        return stage

    def _serving(self, scorer: Stage) -> AbstractAsyncContextManager[None]:
        assert self._run
        return serve_children(self._context.sandbox, scorer, self._run, self._workspace.helper, self._out)

    async def _execute_for_value(self, stage: Stage, log: Log) -> tuple[float, Figures]:
        file = self._task.metric_file
        if file:
            in_out, name = outputs.result_place(file)
            root = self._out if in_out else stage.policy.copy
            outputs.clear_place(root, name)
        await self._execute(stage, log)
        try:
            if file:
                stage.values.absorb(read_metric_file(self._task, outputs.read_result(root, name), stage.seconds))
            for name, value in self._run.measured.items() if self._run else ():
                stage.values.add_measured(name, value)
            figures = Figures(self._task, stage.values, self._job.baseline)
            figures.track_preferences()
            return figures.metric(), figures
        except NoValue as problem:
            source = file or f"the output of task.{stage.name}"
            raise _Failed(
                "crash", f"No result in {source}: {problem}" + "." * (not str(problem).endswith("'")), stage
            ) from None

    async def _execute(self, stage: Stage, log: Log) -> None:
        def tick(seconds: float) -> None:
            latest = stage.values.trace.latest if stage is self._run else None
            value = latest[1] if latest else None
            self._report(Progress(evaluation=self._job.evaluation, stage=stage.name, seconds=seconds, value=value))

        self._stages.append(stage)
        log.heading(stage.name)
        await stage.run(
            self._context.sandbox, log, tick, prune=stage is self._run and self._context.config.search.prune
        )
        if stage.exit and not stage.exit.timed_out and stage.exit.status == _TRY_AGAIN:
            raise TransientFault(f"task.{stage.name} exited with status 75, to be tried again.", cost_usd=self._cost())
        if failed := _failure(stage):
            raise _Failed(*failed, stage)
        if self._job.first_run:
            self._context.baseline_seconds.setdefault(stage.name, stage.seconds)

    def _explain(self, failed: _Failed) -> Measurement:
        reason, tail = failed.reason, str(failed.stage.tail) if failed.stage else ""
        self._check_disk(tail)
        explainable = self._context.config.sandbox.enabled and not self._hidden  # the guard explains what it hides
        if failed.stage and explainable and (hint := explain_block(tail, failed.stage.policy)):
            reason += f" {hint}"
        return self._facts().model_copy(update={"failure": failed.failure, "reason": reason, "tail": tail})

    def _check_disk(self, tail: str) -> None:
        """A full disk is the machine's fault, unless it is full of what this evaluation wrote."""
        if "No space left on device" in tail:
            self._workspace.edited.reset(self._job.spec.tree)
            self._workspace.empty("tmp")
            if shutil.disk_usage(self._workspace.empty("out")).free < _FULL_DISK:
                raise Fault(
                    f"The disk that holds {self._workspace.folder} is full. Free some space, then resume.",
                    cost_usd=self._cost(),
                )

    def _cost(self) -> float:
        return sum(stage.values.cost_usd for stage in self._stages)

    def _facts(self) -> Measurement:
        """What is known whether it succeeds or fails."""
        others, figures = self._reporter.values.others if self._reporter else {}, self._figures
        numbers = {name: value.number for name, value in others.items()}
        tracked = {name: value for each in figures.tracked.values() for name, value in each.items()} if figures else {}
        return Measurement(
            metrics={name: tracked.get(name, value) for name, value in numbers.items()},
            tracked=figures.tracked if figures else {},
            units=figures.units if figures else {name: value.unit for name, value in others.items() if value.unit},
            curve=self._run.values.curve if self._run else None,
            seconds=self._run.seconds if self._run else 0.0,
            cost_usd=self._cost(),
        )


def _failure(stage: Stage) -> tuple[Failure, str] | None:
    if stage.exit is None:
        curve = stage.task.curve or stage.task.metric
        return "pruned", f"{curve} went to nan or inf and stayed there, so search.prune stopped the run."
    usual: Failure = "failed_checks" if stage.name == "checks" else "crash"
    if stage.exit.timed_out:
        reason = f"task.{stage.name} was stopped at its time limit of {format_duration(stage.command.timeout)}."
        return "overrun" if stage.name in ("run", "score") else usual, reason
    if stage.exit.status:
        return usual, f"task.{stage.name} {describe_status(stage.exit.status)}."
    return None
