"""One process's work on a run: from taking its journal to letting it go."""

import random
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from autoresearch.config.schema import Config, Limits
from autoresearch.config.settings import Settings, flatten, read_brief, read_settings, revise
from autoresearch.errors import UsageError, require_extra
from autoresearch.journal.events import Event, IterationStarted, Noticed, Progress, Resumed, RunEnded, RunStarted
from autoresearch.journal.file import Journal, masked
from autoresearch.journal.folder import Inbox, RunFolder
from autoresearch.journal.state import Listener, RunState
from autoresearch.loop.actions import EndSearch, OpenIteration
from autoresearch.loop.executor import Executor
from autoresearch.loop.resources import RunResources
from autoresearch.loop.retests import Retests
from autoresearch.loop.trials import forbids_trial
from autoresearch.project.embedded import embedded_data
from autoresearch.project.scope import review
from autoresearch.project.snapshot import folder_edit
from autoresearch.reports.detail import RunFiles
from autoresearch.reports.web.pages import run_page_pieces
from autoresearch.runs.background import Interrupt, run_to_end
from autoresearch.runs.digest import digest
from autoresearch.runs.prepare import OwnAgent, check_agents, configure, open_resources, prepare, spares_core
from autoresearch.text import plain
from autoresearch.tuner.knobs import find_knobs

# What to do with an open run, once whatever an earlier process left unfinished is done.
ManualStep = Callable[[Executor, RunResources], Awaitable[None]]


def start_run(
    project: Path,
    name: str | None,
    overrides: Settings,
    own: OwnAgent | None,
    listeners: Sequence[Listener],
    manual: bool,
    group: str | None,
) -> tuple[RunFolder, RunState]:
    config, file = configure(project, overrides, own)
    ladder = () if manual else config.rungs
    check_agents(config, ladder, own, cap_is_set="cost" in config.limits.model_fields_set)
    brief = read_brief(project, config.task)

    async def work(interrupt: Interrupt) -> RunState:
        snapshot, knobs = await prepare(folder, config, ladder)
        async with open_resources(folder, config, snapshot, ladder, spares_core(config, ladder), own) as resources:
            with _listening(folder, config, listeners) as listening:
                start = RunStarted(
                    name=folder.path.name,
                    config=config,
                    file=dict(file),
                    snapshot=snapshot,
                    brief=brief,
                    digest=digest(project, config.task, snapshot) if config.search.remember and not group else "",
                    hardware=resources.runner.hardware,
                    seed=_seed(config, name if group else None),
                    sandbox=resources.confinement,
                    manual=manual,
                    group=group,
                )
                Journal.create(folder.journal, masked(start, resources.masker))
                with closing(Journal(folder.journal)) as journal:
                    journal.state.config = config  # the stored one has its secrets masked
                    executor = _executor(folder, journal, resources, listening, interrupt)
                    executor.tell(journal.state.start)
                    if knobs:
                        executor.record(Noticed(text=knobs))
                    await executor.run()
        return journal.state

    with RunFolder.claim(project, name) as folder:
        return folder, run_to_end(work)


def resume_run(
    folder: RunFolder,
    overrides: Settings,
    own: OwnAgent | None,
    listeners: Sequence[Listener],
    step: ManualStep | None = None,
) -> RunState:
    with closing(Journal(folder.journal)) as journal:
        state, overrides = journal.state, flatten(overrides)
        start, file = state.start, read_settings(folder.project)
        file = state.file if file is None else file
        config = revise(state.config, state.file, file, {**overrides, **({"agent.backend": "custom"} if own else {})})
        ladder = config.rungs if state.ladder else ()
        chosen = "limits.cost" in {**file, **overrides} or config.limits.cost != Limits().cost
        check_agents(config, ladder, own, cap_is_set=chosen)
        Inbox(folder.path).take_stop()  # it was meant for the process before
        # As at the start, so that slots keep their size.
        spare_core = spares_core(start.config, start.config.rungs if ladder else ())

        async def work(interrupt: Interrupt) -> None:
            async with open_resources(folder, config, start.snapshot, ladder, spare_core, own) as resources:
                with _listening(folder, config, listeners) as listening:
                    sandbox, hardware = resources.confinement, resources.runner.hardware
                    resumed = Resumed(config=config, file=file, sandbox=sandbox, hardware=hardware)
                    journal.append(resumed := masked(resumed, resources.masker))
                    state.config = config  # the stored one has its secrets masked
                    executor = _executor(folder, journal, resources, listening, interrupt)
                    executor.tell(resumed)
                    await executor.run()
                    if step and state.status == "running":
                        await step(executor, resources)

        run_to_end(work)
    return state


def _seed(config: Config, repeat: str | None) -> int:
    """From `search.seed` if it is set; the runs of a `--repeat` still differ, by their names."""
    fixed = config.search.seed
    return random.Random(None if fixed is None else f"{fixed} {repeat}").randrange(2**31)


def _executor(
    folder: RunFolder, journal: Journal, resources: RunResources, listeners: Sequence[Listener], interrupt: Interrupt
) -> Executor:
    executor = Executor(folder, journal, resources, listeners)
    interrupt.wind_down = partial(executor.wind_down, "interrupted", "you pressed Ctrl-C (a second one stops at once)")
    return executor


async def try_folder(message: str, executor: Executor, resources: RunResources) -> None:
    state, task = executor.state, executor.state.config.task
    tree = folder_edit(resources.project, task, resources.trees, state.start.snapshot)
    if len(state.judged) > state.judged_before and state.iterations[-1].tree == tree:
        return  # a killed `try` left this very edit, and it has just been judged
    budget = executor.budget()
    if budget.affords_repeat and (again := Retests(state, executor.selection, budget).measure_again(tree)):
        executor.perform(again)
        return await executor.run()
    _check_room(executor)
    rejection, reason = review(resources.trees, state.best_tree, tree, task.edit) or (None, "")
    executor.record(
        IterationStarted(
            iteration=len(state.iterations),
            source="manual",
            step=0,
            model="manual",
            parent=state.best_number,
            tree=tree,
            explanation=plain(message),
            rejection=rejection,
            reason=plain(reason),
            data_bytes=embedded_data(resources.trees, state.best_tree, tree),
        )
    )
    await executor.run()


async def trial_folder(seconds: float | None, executor: Executor, resources: RunResources) -> None:
    state, task = executor.state, executor.state.config.task
    tree = folder_edit(resources.project, task, resources.trees, state.start.snapshot)
    rejection, reason = review(resources.trees, state.best_tree, tree, task.edit) or (None, "")
    if rejection == "out_of_scope":
        raise UsageError(reason)
    if limit := forbids_trial(executor.budget(), seconds):
        raise UsageError(f"The run has no room for a trial within {limit}. Raise it with `autoresearch resume`.")
    await executor.trial(tree, seconds, slot=0)


async def try_tuner(executor: Executor, resources: RunResources) -> None:
    _check_room(executor)
    if not find_knobs(resources.trees.editable(executor.state.best_tree, executor.state.config.task.edit)):
        raise UsageError("The best code has nothing to tune. Mark values with a comment such as `# tune: 1..8`.")
    executor.perform(OpenIteration(executor.state.proposer(0, "tuner")))
    await executor.run()


async def finish(executor: Executor, _: RunResources) -> None:
    executor.perform(EndSearch("you ended the search"))
    await executor.run()


def _check_room(executor: Executor) -> None:
    if reached := executor.budget().reached(executor.state.proposer(0, "manual")):
        raise UsageError(
            f"The run has {reached}. End it with `autoresearch stop`, "
            "or raise the limit, as in `autoresearch resume --iterations 40`."
        )


@contextmanager
def _listening(folder: RunFolder, config: Config, listeners: Sequence[Listener]) -> Iterator[list[Listener]]:
    def write_report(event: Event | Progress, state: RunState) -> None:
        if isinstance(event, RunEnded):
            # A full disk is no reason to fail here: `report` makes the same page later.
            with suppress(OSError), folder.report.open("w", encoding="utf-8") as page:
                page.writelines(run_page_pieces(RunFiles(folder, state)))

    everyone = [write_report, *listeners]
    with ExitStack() as stack:
        if config.notify.mlflow:
            require_extra("mlflow", "mlflow")
            from autoresearch.reports.exports.mlflow import MlflowLog

            everyone.append(MlflowLog(config.notify.mlflow))
        if config.notify.command:
            from autoresearch.reports.exports.notify import NotifyCommand

            everyone.append(stack.enter_context(closing(NotifyCommand(config.notify.command, folder))))
        yield everyone
