"""One evaluation: build, checks, run, score."""

import os
import shutil
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path

from autoresearch.model.errors import Fault, TransientFault
from autoresearch.model.events import Progress
from autoresearch.model.records import Failure, Measurement
from autoresearch.model.units import format_duration
from autoresearch.rules.metric_files import read_metric_file
from autoresearch.rules.paths import matcher
from autoresearch.rules.tally import NoValue
from autoresearch.runners import leftovers
from autoresearch.runners.base import Job
from autoresearch.runners.bench import Bench, granting
from autoresearch.runners.causes import describe_status
from autoresearch.runners.children import serve_children
from autoresearch.runners.logs import Log, open_log, sealed_log
from autoresearch.runners.sandbox import explain_block
from autoresearch.runners.stage import Stage, StageName

_TRY_AGAIN = 75  # EX_TEMPFAIL
_FULL_DISK = 16 << 20  # bytes free


class _Failed(Exception):
    def __init__(self, failure: Failure, reason: str, stage: Stage | None = None) -> None:
        self.failure, self.reason, self.stage = failure, reason, stage  # the stage whose output explains it


class Evaluation:
    def __init__(self, bench: Bench, job: Job, log: Log, report: Callable[[Progress], None]) -> None:
        self._bench, self._job, self._log, self._report = bench, job, log, report
        self._rig = bench.rig
        self._task = bench.rig.config.task
        self._temp, self._out = bench.empty("tmp"), bench.empty("out")
        self._stages: list[Stage] = []
        self._run: Stage | None = None
        self._judge: Stage | None = None  # the stage that reports the metric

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
        if self._task.checks:
            copy, cached = self._bench.edited.folder, matcher(self._task.cache)
            before = leftovers.survey(copy, cached)
            temp, out = self._bench.empty("checks-tmp"), self._bench.empty("checks-out")
            await self._execute(self._stage("checks", self._task.checks, temp, out), self._log)
            if not leftovers.tidy(copy, before, cached):
                await self._build()

    async def _build(self) -> None:
        self._bench.edited.reset(self._job.tree)
        if self._task.build:
            out = self._bench.empty("build-out")
            await self._execute(self._stage("build", self._task.build, self._temp, out), self._log)

    async def _measure_value(self) -> float:
        self._run = self._stage("run", self._task.run, self._temp, self._out)
        if self._task.score:
            await self._execute(self._run, self._log)
            self._check_predictions()
            self._judge = self._scorer("val")
            async with self._serving(self._judge):
                value = await self._execute_for_value(self._judge, self._log)
        else:
            self._judge = self._run
            value = await self._execute_for_value(self._run, self._log)
        if breach := self._judge.tally.breach():
            raise _Failed("failed_checks", f"{breach}.")
        return value

    async def _score_test(self) -> float:
        """Only the number leaves here, since anything else could reach a prompt."""
        stage, sealed = self._scorer("test"), sealed_log(self._job.log)
        try:
            with open_log(sealed) as log:
                async with self._serving(stage):
                    return await self._execute_for_value(stage, log)
        except _Failed as failed:
            raise _Failed(failed.failure, f"task.score failed on the test split; see {sealed.name}.") from None

    def _check_predictions(self) -> None:
        if oddity := leftovers.first_oddity(self._out):
            name = os.path.normpath(f"AUTORESEARCH_OUT/{oddity}")
            raise _Failed("crash", f"{name!a} is a link, a special file or an unsearchable folder. Write plain files.")

    def _stage(self, name: StageName, line: str, temp: Path, out: Path, *, scorer: bool = False) -> Stage:
        policy = granting(self._bench.policy(self._job, temp, scorer=scorer), write=(out,))
        command = replace(self._bench.command(self._job, line, policy, out), timeout=self._rig.bound(name, self._job))
        return Stage(name, self._task, command, policy)

    def _scorer(self, split: str) -> Stage:
        self._bench.original.reset(self._rig.snapshot.tree)
        stage = self._stage("score", self._task.score or "", self._bench.empty("score-tmp"), self._out, scorer=True)
        stage.command = replace(stage.command, env={**stage.command.env, "AUTORESEARCH_SPLIT": split})
        return stage

    def _serving(self, scorer: Stage) -> AbstractAsyncContextManager[None]:
        assert self._run
        return serve_children(self._rig.sandbox, scorer, self._run, self._bench.helper, self._out)

    async def _execute_for_value(self, stage: Stage, log: Log) -> float:
        file = self._task.metric_file
        if file:
            in_out, name = leftovers.result_place(file)
            root = self._out if in_out else stage.policy.copy
            leftovers.clear_place(root, name)
        await self._execute(stage, log)
        try:
            if file:
                stage.tally.absorb(read_metric_file(self._task, leftovers.read_result(root, name), stage.seconds))
            return stage.tally.result()
        except NoValue as problem:
            source = file or f"the output of task.{stage.name}"
            raise _Failed("crash", f"No result in {source}: {problem}.", stage) from None

    async def _execute(self, stage: Stage, log: Log) -> None:
        def tick(seconds: float) -> None:
            latest = stage.tally.trace.latest if stage is self._run else None
            value = latest[1] if latest else None
            self._report(Progress(evaluation=self._job.evaluation, stage=stage.name, seconds=seconds, value=value))

        self._stages.append(stage)
        log.heading(stage.name)
        await stage.run(self._rig.sandbox, log, tick, prune=stage is self._run and self._rig.config.search.prune)
        if stage.exit and not stage.exit.timed_out and stage.exit.status == _TRY_AGAIN:
            raise TransientFault(f"task.{stage.name} exited with status 75, to be tried again.", cost_usd=self._cost())
        if failed := _failure(stage):
            raise _Failed(*failed, stage)
        if self._job.first_run:
            self._rig.baseline_seconds.setdefault(stage.name, stage.seconds)

    def _explain(self, failed: _Failed) -> Measurement:
        reason, tail = failed.reason, str(failed.stage.tail) if failed.stage else ""
        self._check_disk(tail)
        if failed.stage and self._rig.config.sandbox.enabled and (hint := explain_block(tail, failed.stage.policy)):
            reason += f" {hint}"
        return self._facts().model_copy(update={"failure": failed.failure, "reason": reason, "tail": tail})

    def _check_disk(self, tail: str) -> None:
        """A full disk is the machine's fault, unless it is full of what this evaluation wrote."""
        if "No space left on device" in tail:
            self._bench.edited.reset(self._job.tree)
            self._bench.empty("tmp")
            if shutil.disk_usage(self._bench.empty("out")).free < _FULL_DISK:
                raise Fault(
                    f"The disk that holds {self._bench.folder} is full. Free some space, then resume.",
                    cost_usd=self._cost(),
                )

    def _cost(self) -> float:
        return sum(stage.tally.cost_usd for stage in self._stages)

    def _facts(self) -> Measurement:
        """What is known whether it succeeds or fails."""
        return Measurement(
            metrics=self._judge.tally.others if self._judge else {},
            curve=self._run.tally.curve if self._run else None,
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
