"""`check`: try the task and the agent before a run spends anything."""

import math
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from autoresearch.agents.base import Request
from autoresearch.api.background import Brake, run_to_end
from autoresearch.api.equipment import equip
from autoresearch.api.preparing import configure, prepare, spares_core
from autoresearch.engine.desk import Desk
from autoresearch.engine.executor import baseline_failure
from autoresearch.engine.findings import seeding_of
from autoresearch.engine.lab import Lab
from autoresearch.model.config import TUNER, Config, Rung
from autoresearch.model.errors import AutoresearchError
from autoresearch.model.records import Measurement, Snapshot
from autoresearch.model.settings import Settings
from autoresearch.model.text import dollars, number
from autoresearch.model.units import format_duration
from autoresearch.rules.forecast import forecast
from autoresearch.rules.limits import run_timeout
from autoresearch.runners.base import Job
from autoresearch.store.project import read_brief
from autoresearch.store.runs import RunFolder
from autoresearch.views.console import curve_line

Say = Callable[[Literal["ok", "note", "warning"], str], None]

_BREAKAGE = b"\n}{ ) autoresearch check: this line is no valid code, so the task should fail \" '\n"
_CODE = re.compile(r".*\.(py|pyx|c|cc|cpp|h|hpp|cu|rs|go|js|ts|java|jl|r|sh)", re.IGNORECASE)


def check(project: Path, settings: Settings, say: Say) -> None:
    """Raises, with the fix, at the first thing that would end a run."""
    config, _ = configure(project, settings, None, manual=False)
    if not read_brief(project, config.task):
        say("note", f"There is no {config.task.brief}. A few lines on the goal and on what to try help the agent.")

    async def work(_: Brake) -> None:
        snapshot, knobs = await prepare(folder, config, manual=False)
        spare_core = spares_core(config, manual=False)
        async with equip(folder, config, snapshot, manual=False, spare_core=spare_core) as lab:
            off = lab.confinement == "off"
            say("warning" if off else "ok", "The sandbox is off." if off else f"Confined by {lab.confinement}.")
            if knobs:
                say("ok", knobs)
            await _try_agents(lab, config, snapshot, say)
            began = time.monotonic()
            baseline = await _try_baseline(lab, config, snapshot, folder, say)
            estimate = forecast(config, lab.slots, time.monotonic() - began, baseline.cost_usd)
            _read_code(lab, config, snapshot, say)
        # The checks would fail on broken files even if the command itself ran other ones.
        unchecked = config.model_copy(update={"task": config.task.model_copy(update={"checks": None})})
        async with equip(folder, unchecked, snapshot, manual=True, spare_core=spare_core) as lab:
            await _try_broken(lab, config, snapshot, baseline, folder, say)
        cost = "an unknown cost" if estimate.cost_usd is None else dollars(estimate.cost_usd)
        if math.isinf(estimate.iterations):
            say("warning", "No limit would end this run, short of its target or `autoresearch stop`.")
        else:
            size = f"{estimate.iterations:.0f} iterations, {format_duration(estimate.seconds)} and {cost}"
            say("note", f"A rough estimate: {size}. It should reach {estimate.limit} first.")

    with RunFolder.claim(project, f"check-{os.getpid()}") as folder:
        run_to_end(work)


async def _try_agents(lab: Lab, config: Config, snapshot: Snapshot, say: Say) -> None:
    """One tiny call to each model. Nothing less shows that the key, the credit and the name are all good."""
    desk = Desk(lab, config, snapshot, 0)
    rungs: dict[object, Rung] = {
        (rung.backend, rung.command or rung.model, rung.base_url): rung for rung in config.rungs if rung != TUNER
    }
    for rung in rungs.values():
        desk.workspace.reset(snapshot.tree)
        brief = rung.model_copy(update={"effort": rung.effort and "low", "timeout": min(rung.seconds, 120.0)})
        ask = ("This is a test of the connection.", "Change nothing.", "Answer with the word OK.")
        request = Request("check", 0, brief, desk.workspace.folder, *ask, (), {}, desk.policy(rung), max_cost_usd=0.05)
        reply = await lab.agents[rung.backend].call(request)
        name = f"`{rung.command}`" if rung.backend == "command" else rung.model
        if reply.timed_out:
            raise AutoresearchError(f"{name} did not answer within {format_duration(brief.seconds)}.")
        say("ok", f"{name} answers. The test cost: {dollars(reply.cost_usd)}.")
        if reply.cost_usd is None and config.limits.cost is not None:
            say("warning", f"{name} reports no cost, so limits.cost does not bound what it spends.")


async def _try_baseline(lab: Lab, config: Config, snapshot: Snapshot, folder: RunFolder, say: Say) -> Measurement:
    task = config.task
    say("note", f"Running your code once, with a budget of {format_duration(task.budget)}...")
    job = Job(0, snapshot.tree, 1, 0, run_timeout(task, None), folder.log(0), first_run=True, test=task.holdout)
    result = await lab.runner.evaluate(job, lambda _: None)
    if result.failure:
        raise baseline_failure(result)
    say("ok", f"The baseline: {task.metric} = {number(result.value)}; task.run took {format_duration(result.seconds)}.")
    if result.metrics:
        say("ok", "Also read: " + ", ".join(f"{name} = {number(value)}" for name, value in result.metrics.items()))
    if result.curve and result.curve.count > 1:
        say("ok", f"The curve of {result.curve.name}: {curve_line(result.curve.points, result.curve.count)}")
    else:
        say("note", "No curve was read. Print the metric along the way, or name another value in task.curve.")
    return result


def _read_code(lab: Lab, config: Config, snapshot: Snapshot, say: Say) -> None:
    task = config.task
    seeded = seeding_of(lab.trees, task, snapshot.tree)
    if seeded != "ours":
        advice = "The code ignores AUTORESEARCH_SEED. If it uses chance, seed it from that, or seed luck stays hidden."
        say("note" if seeded == "none" else "warning", advice)
    reporting = [
        path
        for path, text in lab.trees.editable(snapshot.tree, task.edit).items()
        if task.metric.lower() in text.lower()
    ]
    if reporting and not task.score:
        say(
            "warning",
            f"{reporting[0]} is editable and computes {task.metric}, so an edit could fake it. Set task.score.",
        )


async def _try_broken(
    lab: Lab, config: Config, snapshot: Snapshot, baseline: Measurement, folder: RunFolder, say: Say
) -> None:
    """If the task survives broken editable files, it is not running them."""
    desk, edit = Desk(lab, config, snapshot, 0), config.task.edit
    desk.workspace.reset(snapshot.tree)
    paths = list(lab.trees.editable(snapshot.tree, edit))
    for path in paths:
        (desk.workspace.folder / path).write_bytes(_BREAKAGE)
    job = Job(1, desk.workspace.capture(edit), 1, 0, run_timeout(config.task, baseline), folder.log(1))
    if (await lab.runner.evaluate(job, lambda _: None)).failure:
        say("ok", "Edits take effect: with the editable files broken, the task fails.")
        return
    problem = "With every editable file broken, the task still ran. Does task.run use the files in task.edit?"
    if any(map(_CODE.fullmatch, paths)):
        raise AutoresearchError(problem)
    say("warning", problem)
