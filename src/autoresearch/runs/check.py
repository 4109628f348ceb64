"""`check`: try the task and the agent before a run spends anything."""

import math
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple

from autoresearch.agents.base import Request
from autoresearch.config.schema import MEASURED, Config, Rung, Task
from autoresearch.config.settings import Settings, read_brief
from autoresearch.errors import AutoresearchError
from autoresearch.evaluation.base import Job
from autoresearch.journal.folder import RunFolder
from autoresearch.journal.records import EvaluationSpec, Measurement, Snapshot
from autoresearch.loop.budget import run_timeout
from autoresearch.loop.calls.workspace import AgentWorkspace
from autoresearch.loop.executor import baseline_failure
from autoresearch.loop.resources import RunResources
from autoresearch.project.seeds import fixed_seeds, source_code
from autoresearch.reports.terminal.status import curve_line
from autoresearch.runs.background import Interrupt, run_to_end
from autoresearch.runs.prepare import check_agents, configure, open_resources, prepare, spares_core
from autoresearch.text import dollars, format_duration

Say = Callable[[Literal["ok", "note", "warning"], str], None]

_BREAKAGE = b"\n}{ ) autoresearch check: this line is no valid code, so the task should fail \" '\n"
_CODE = re.compile(r".*\.(py|pyx|c|cc|cpp|h|hpp|cu|rs|go|js|ts|java|jl|r|sh)", re.IGNORECASE)
# Mean dollars and seconds for a proposal at high effort, on one small file, in the published Fashion-MNIST runs.
_PUBLISHED = {"haiku": (0.06, 28.0), "sonnet": (0.16, 78.0), "opus": (0.32, 120.0)}
_UNKNOWN_SECONDS = 60.0
# Seconds under which a command counts as a quick benchmark. One that draws a curve is likelier to be training.
_QUICK, _QUICK_WITH_CURVE = 10.0, 1.0


def check(project: Path, settings: Settings, say: Say) -> None:
    """Raises, with the fix, at the first thing that would end a run."""
    config, _ = configure(project, settings, None)
    check_agents(config, config.rungs, None, cap_is_set="cost" in config.limits.model_fields_set)
    if not read_brief(project, config.task):
        say("note", f"There is no {config.task.brief}. A few lines on the goal and on what to try help the agent.")

    async def work(_: Interrupt) -> None:
        snapshot, knobs = await prepare(folder, config, config.rungs)
        spare_core = spares_core(config, config.rungs)
        async with open_resources(folder, config, snapshot, (), spare_core, None) as resources:
            off = resources.confinement == "off"
            say("warning" if off else "ok", "The sandbox is off." if off else f"Confined by {resources.confinement}.")
            if knobs:
                say("ok", knobs)
            began = time.monotonic()
            baseline = await _try_baseline(resources, config, snapshot, folder, say)
            estimate = forecast(config, resources.slots, time.monotonic() - began, baseline.cost_usd)
            _read_code(resources, config, snapshot, say)
            await _try_short_budget(resources, config.task, snapshot, baseline, folder, say)
        # The checks would fail on broken files even if the command itself ran other ones.
        unchecked = config.model_copy(update={"task": config.task.model_copy(update={"checks": None})})
        async with open_resources(folder, unchecked, snapshot, (), spare_core, None) as resources:
            await _try_broken(resources, config, snapshot, baseline, folder, say)
        cost = "an unknown cost" if estimate.cost_usd is None else dollars(estimate.cost_usd)
        if math.isinf(estimate.iterations):
            say("warning", "No limit would end this run, short of its target or `autoresearch stop`.")
        else:
            size = f"{estimate.iterations:.0f} iterations, {format_duration(estimate.seconds)} and {cost}"
            say("note", f"A rough estimate: {size}. It should reach {estimate.limit} first.")
        # Last, so that the task can be tried with no key.
        async with open_resources(folder, config, snapshot, config.rungs, spare_core, None) as resources:
            await _try_agents(resources, config, snapshot, say)

    with RunFolder.claim(project, f"check-{os.getpid()}") as folder:
        run_to_end(work)


def run_once(project: Path, config: Config) -> Measurement:
    """One evaluation of the project as it stands, which leaves no run behind."""

    async def work(_: Interrupt) -> Measurement:
        snapshot, _knobs = await prepare(folder, config, ())
        async with open_resources(folder, config, snapshot, (), False, None) as resources:
            return await _evaluate_baseline(resources, config.task, snapshot, folder)

    with RunFolder.claim(project, f"check-{os.getpid()}") as folder:
        return run_to_end(work)


async def _evaluate_baseline(resources: RunResources, task: Task, snapshot: Snapshot, folder: RunFolder) -> Measurement:
    spec = EvaluationSpec(purpose="baseline", tree=snapshot.tree, seed=1, budget=task.budget)
    job = Job(0, spec, 0, run_timeout(task, spec.budget, None), folder.log(0), first_run=True, test=task.holdout)
    return await resources.runner.evaluate(job, lambda _: None)


async def _try_agents(resources: RunResources, config: Config, snapshot: Snapshot, say: Say) -> None:
    """One tiny call to each model. Nothing less shows that the key, the credit and the name are all good."""
    copy = AgentWorkspace(resources, config, snapshot, 0)
    rungs: dict[object, Rung] = {
        (rung.backend, rung.command or rung.model, rung.base_url): rung for rung in config.rungs if rung.uses_model
    }
    for rung in rungs.values():
        copy.reset(snapshot.tree)
        brief = rung.model_copy(update={"effort": rung.effort and "low", "timeout": min(rung.seconds, 120.0)})
        ask = ("This is a test of the connection.", "Change nothing.", "Answer with the word OK.")
        request = Request(
            "check",
            0,
            brief,
            copy.folder,
            *ask,
            (),
            {},
            copy.policy(rung),
            max_cost_usd=0.05,
            notes=copy.notes,
            history=copy.history,
        )
        reply = await resources.agents[rung.backend].call(request)
        name = resources.masker.text(f"`{rung.command}`") if rung.backend == "command" else rung.model
        if reply.timed_out:
            raise AutoresearchError(f"{name} did not answer within {format_duration(brief.seconds)}.")
        say("ok", f"{name} answers. The test cost: {dollars(reply.cost_usd)}.")
        if reply.cost_usd is None and config.limits.cost is not None:
            say("warning", f"{name} reports no cost, so limits.cost does not bound what it spends.")


async def _try_baseline(
    resources: RunResources, config: Config, snapshot: Snapshot, folder: RunFolder, say: Say
) -> Measurement:
    task = config.task
    say("note", f"Running your code once, with a budget of {format_duration(task.budget)}...")
    result = await _evaluate_baseline(resources, task, snapshot, folder)
    if result.failure:
        raise baseline_failure(result)
    shown = result.show(task.metric, result.value)
    say("ok", f"The baseline: {task.metric} = {shown}; task.run took {format_duration(result.seconds)}.")
    if result.tracked:
        say("ok", f"Tracked: {result.changes_from(None)}")
    if result.metrics and "*" not in task.metric:  # a benchmark tool reports hundreds of figures
        others = (f"{name} = {result.show(name, value)}" for name, value in result.metrics.items())
        say("ok", f"Also read: {', '.join(others)}")
    if result.curve and result.curve.count > 1:
        say("ok", f"The curve of {result.curve.name}: {curve_line(result.curve.points, result.curve.count)}")
    elif not _is_benchmark(task, result):
        say("note", "No curve was read. Print the metric along the way, or name another value in task.curve.")
    return result


async def _try_short_budget(
    resources: RunResources, task: Task, snapshot: Snapshot, baseline: Measurement, folder: RunFolder, say: Say
) -> None:
    """A command that follows its budget ends sooner with a shorter one."""
    has_curve = baseline.curve and baseline.curve.count > 1
    is_quick = baseline.seconds < min(_QUICK_WITH_CURVE if has_curve else _QUICK, max(task.budget, _QUICK_WITH_CURVE))
    if is_quick or _is_benchmark(task, baseline):
        return
    used = min(task.budget, baseline.seconds)
    short = max(1, used // 10) if used >= 2 else used / 10  # scripts often read it with int()
    limit = baseline.seconds - (used - short) / 2  # by then it has saved less than half of what it should
    told = f"with a budget of {format_duration(short)}"
    say("note", f"Running it again {told}, to see whether it stops in time...")
    spec = EvaluationSpec(purpose="repeat", tree=snapshot.tree, seed=1, budget=short)
    result = await resources.runner.evaluate(Job(2, spec, 0, limit, folder.log(2), checks=False), lambda _: None)
    # The first run may have been slower only for its downloads, but then the same work gives the same value.
    same_work = result.value == baseline.value and result.seconds > 2 * short + 1
    if result.failure == "overrun" or same_work:
        say(
            "warning",
            f"The command seems to ignore its budget: {told} it ran for {format_duration(result.seconds)}"
            f"{'' if same_work else ' or more'}. So the easy win is to train longer, up to the time limit "
            f"({format_duration(run_timeout(task, task.budget, baseline))}). "
            "Make it stop after AUTORESEARCH_BUDGET seconds, or set task.budget to the time that you allow.",
        )
    elif result.failure:
        say("warning", f"It fails {told}, so whether it follows its budget is not known. {result.reason}")
    else:
        say("ok", f"It follows its budget: {told}, task.run took {format_duration(result.seconds)}.")


def _is_benchmark(task: Task, baseline: Measurement) -> bool:
    """Whether the metric is a speed or a use of memory, which no edit improves by running for longer."""
    return task.is_speed or task.metric in MEASURED or (baseline.units or {}).get(task.metric) == "s"


def _read_code(resources: RunResources, config: Config, snapshot: Snapshot, say: Say) -> None:
    task = config.task
    if "AUTORESEARCH_SEED" not in source_code(resources.trees, snapshot.tree, task.run):
        fixed = fixed_seeds(resources.trees, snapshot.tree, task.run, "all")
        advice = " The final runs will vary the seeds that it fixes, but the search may keep luck." if fixed else ""
        say("warning" if fixed else "note", f"If the code uses chance, seed it from AUTORESEARCH_SEED.{advice}")
    reporting = [
        path
        for path, text in resources.trees.editable(snapshot.tree, task.edit).items()
        if task.metric.lower() in text.lower()
    ]
    if reporting and task.is_self_reported:
        say(
            "warning",
            f"{reporting[0]} is editable and computes {task.metric}, so an edit could fake it. Set task.score.",
        )


async def _try_broken(
    resources: RunResources, config: Config, snapshot: Snapshot, baseline: Measurement, folder: RunFolder, say: Say
) -> None:
    """If the task survives broken editable files, it is not running them."""
    copy, edit = AgentWorkspace(resources, config, snapshot, 0), config.task.edit
    copy.reset(snapshot.tree)
    paths = list(resources.trees.editable(snapshot.tree, edit))
    for path in paths:
        (copy.folder / path).write_bytes(_BREAKAGE)
    spec = EvaluationSpec(purpose="edit", tree=copy.workspace.capture(edit), seed=1, budget=config.task.budget)
    job = Job(1, spec, 0, run_timeout(config.task, spec.budget, baseline), folder.log(1))
    if (await resources.runner.evaluate(job, lambda _: None)).failure:
        say("ok", "Edits take effect: with the editable files broken, the task fails.")
        return
    problem = "With every editable file broken, the task still ran. Does task.run use the files in task.edit?"
    if any(map(_CODE.fullmatch, paths)):
        raise AutoresearchError(problem)
    say("warning", problem)


class Forecast(NamedTuple):
    iterations: float
    seconds: float
    cost_usd: float | None
    limit: str  # the one reached first


def forecast(config: Config, slots: int, evaluation_seconds: float, evaluation_usd: float) -> Forecast:
    rungs = config.rungs[:1] if config.ladder.policy == "fixed" else config.rungs
    prices, times = zip(*map(_call, rungs), strict=True)
    call_seconds, limits = fmean(times), config.limits
    each_usd = None if None in prices else fmean(prices) + evaluation_usd
    together = max(call_seconds, evaluation_seconds) if config.search.overlap else call_seconds + evaluation_seconds
    each_seconds = together / slots
    extra_runs = 1 + (config.search.keep == "evidence") + config.search.reserved_final_runs
    extra_seconds = extra_runs * evaluation_seconds

    room = {"no limit": math.inf}
    if limits.iterations is not None:
        room["limits.iterations"] = limits.iterations
    if limits.evaluations is not None:
        room["limits.evaluations"] = limits.evaluations - 1
    if limits.time is not None:
        room["limits.time"] = (limits.time - extra_seconds) // each_seconds
    if limits.cost is not None and each_usd:
        room["limits.cost"] = (limits.cost - extra_runs * evaluation_usd) // each_usd
    limit = min(room, key=room.__getitem__)
    iterations = max(0, room[limit])
    cost = each_usd and iterations * each_usd + extra_runs * evaluation_usd
    return Forecast(iterations, extra_seconds + iterations * each_seconds, cost, limit)


def _call(rung: Rung) -> tuple[float | None, float]:
    if not rung.uses_model:
        return 0.0, 0.0
    known = (figures for name, figures in _PUBLISHED.items() if name in rung.model and rung.backend != "command")
    return next(known, (None, _UNKNOWN_SECONDS))
