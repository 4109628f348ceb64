"""One process's work on a run: from taking its journal to letting it go."""

import random
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from autoresearch.api.background import Brake, run_to_end
from autoresearch.api.equipment import OwnAgent, check_agents, equip
from autoresearch.api.extras import require_extra
from autoresearch.engine.executor import Executor
from autoresearch.engine.lab import Lab, Listener
from autoresearch.model.config import TUNER, Config, Limits
from autoresearch.model.errors import UsageError
from autoresearch.model.events import Event, Noticed, Progress, Resumed, RunEnded, RunStarted
from autoresearch.model.records import Snapshot
from autoresearch.model.settings import Settings, flatten, resolve, revise
from autoresearch.model.state import RunState
from autoresearch.rules.knobs import find_knobs
from autoresearch.runners.setup import run_setup
from autoresearch.store.inbox import Inbox
from autoresearch.store.journal import Journal
from autoresearch.store.project import CONFIG, read_brief, read_settings
from autoresearch.store.runs import RunFolder
from autoresearch.store.snapshot import take_snapshot
from autoresearch.store.trees import Trees
from autoresearch.views.detail import Archive
from autoresearch.views.pages import run_page_pieces

# What to do with an open run, once whatever an earlier process left unfinished is done.
Errand = Callable[[Executor, Lab], Awaitable[None]]


def configure(project: Path, overrides: Settings, own: OwnAgent | None, manual: bool) -> tuple[Config, Settings]:
    """A new run's config, and the part of it that is in the file."""
    file, overrides = read_settings(project), flatten(overrides)
    if file is None and not any(key.startswith("task.") for key in overrides):
        if above := next((folder for folder in project.parents if (folder / CONFIG).is_file()), None):
            raise UsageError(f"There is no {CONFIG} here, but there is one in {above}. Start the run from there.")
        raise UsageError(
            f"There is no {CONFIG} in {project}. Write one with `autoresearch init`, "
            "or pass --command, --edit, --metric and --goal."
        )
    config = resolve(file or {}, overrides, {"agent.backend": "custom"} if own else {})
    if not manual:
        check_agents(config, own, cap_is_set="cost" in config.limits.model_fields_set)
    return config, file or {}


async def prepare(folder: RunFolder, config: Config, manual: bool) -> tuple[Snapshot, str | None]:
    """Set the task up and take its snapshot. Also says which values the tuner will turn, if it is on the ladder."""
    if config.task.setup:
        await run_setup(config.task.setup, folder.project)
    trees = Trees(folder.trees)
    snapshot = take_snapshot(folder.project, config.task, trees, config.sandbox.read)
    if manual or TUNER not in config.rungs:
        return snapshot, None
    knobs = find_knobs(trees.editable(snapshot.tree, config.task.edit))
    if not knobs:
        raise UsageError(
            "The tuner finds nothing to turn. Mark values with a comment such as `# tune: 1e-4..1e-1 log`."
        )
    return snapshot, "\n".join(["The tuner will turn:", *(f"  {knob}" for knob in knobs)])


def begin(
    project: Path,
    name: str | None,
    overrides: Settings,
    own: OwnAgent | None,
    listeners: Sequence[Listener],
    manual: bool,
    group: str | None,
) -> tuple[RunFolder, RunState]:
    config, file = configure(project, overrides, own, manual)
    brief = read_brief(project, config.task)

    async def work(brake: Brake) -> RunState:
        snapshot, knobs = await prepare(folder, config, manual)
        async with equip(
            folder, config, snapshot, manual=manual, spare_core=spares_core(config, manual), own=own
        ) as lab:
            with _listening(folder, config, listeners) as listening:
                start = RunStarted(
                    name=folder.path.name,
                    config=config,
                    file=dict(file),
                    snapshot=snapshot,
                    brief=brief,
                    seed=_seed(config, name if group else None),
                    sandbox=lab.confinement,
                    manual=manual,
                    group=group,
                )
                Journal.create(folder.journal, start)
                with closing(Journal(folder.journal)) as journal:
                    executor = _executor(folder, journal, lab, listening, brake)
                    executor.tell(start)
                    if knobs:
                        executor.record(Noticed(text=knobs))
                    await executor.run()
        return journal.state

    with RunFolder.claim(project, name) as folder:
        return folder, run_to_end(work)


def go_on(
    folder: RunFolder,
    overrides: Settings,
    own: OwnAgent | None,
    listeners: Sequence[Listener],
    errand: Errand | None = None,
) -> RunState:
    with closing(Journal(folder.journal)) as journal:
        state, overrides = journal.state, flatten(overrides)
        start, file = state.start, read_settings(folder.project)
        file = state.file if file is None else file
        config = revise(state.config, state.file, file, {**overrides, **({"agent.backend": "custom"} if own else {})})
        if not start.manual:
            chosen = "limits.cost" in {**file, **overrides} or config.limits.cost != Limits().cost
            check_agents(config, own, cap_is_set=chosen)
        Inbox(folder.path).take_stop()  # it was meant for the process before
        spare_core = spares_core(start.config, start.manual)  # as at the start, so that slots keep their size

        async def work(brake: Brake) -> None:
            async with equip(
                folder, config, start.snapshot, manual=start.manual, spare_core=spare_core, own=own
            ) as lab:
                with _listening(folder, config, listeners) as listening:
                    journal.append(resumed := Resumed(config=config, file=file, sandbox=lab.confinement))
                    executor = _executor(folder, journal, lab, listening, brake)
                    executor.tell(resumed)
                    await executor.run()
                    if errand and state.status == "running":
                        await errand(executor, lab)

        run_to_end(work)
    return state


def _seed(config: Config, repeat: str | None) -> int:
    """From `search.seed` if it is set; the runs of a `--repeat` still differ, by their names."""
    fixed = config.search.seed
    return random.Random(None if fixed is None else f"{fixed} {repeat}").randrange(2**31)


def _executor(folder: RunFolder, journal: Journal, lab: Lab, listeners: Sequence[Listener], brake: Brake) -> Executor:
    executor = Executor(folder, journal, lab, listeners)
    brake.gently = partial(executor.wind_down, "interrupted", "you pressed Ctrl-C (a second one stops at once)")
    return executor


def spares_core(config: Config, manual: bool) -> bool:
    """Whether agents will work while an evaluation is being timed."""
    return not manual and config.rungs != (TUNER,) and (config.search.overlap or config.search.jobs > 1)


@contextmanager
def _listening(folder: RunFolder, config: Config, listeners: Sequence[Listener]) -> Iterator[list[Listener]]:
    def write_report(event: Event | Progress, state: RunState) -> None:
        if isinstance(event, RunEnded):
            # A full disk is no reason to fail here: `report` makes the same page later.
            with suppress(OSError), folder.report.open("w", encoding="utf-8") as page:
                page.writelines(run_page_pieces(Archive(folder, state)))

    listening = [write_report, *listeners]
    with ExitStack() as stack:
        if config.notify.mlflow:
            require_extra("mlflow", "mlflow")
            from autoresearch.views.tracking import MlflowLog

            listening.append(MlflowLog(config.notify.mlflow))
        if config.notify.command:
            from autoresearch.views.hook import Hook

            listening.append(stack.enter_context(closing(Hook(config.notify.command, folder))))
        yield listening
