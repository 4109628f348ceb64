"""One process's work on a run: from taking its journal to letting it go."""

import random
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from autoresearch.api.background import Brake, run_to_end
from autoresearch.api.equipment import OwnAgent, check_agents, equip
from autoresearch.api.listeners import listening_to
from autoresearch.api.preparing import configure, prepare, spares_core
from autoresearch.engine.executor import Executor
from autoresearch.engine.lab import Lab, Listener
from autoresearch.model.config import Config, Limits
from autoresearch.model.events import Noticed, Resumed, RunStarted
from autoresearch.model.settings import Settings, flatten, revise
from autoresearch.model.state import RunState
from autoresearch.store.inbox import Inbox
from autoresearch.store.journal import Journal
from autoresearch.store.project import read_brief, read_settings
from autoresearch.store.runs import RunFolder

# What to do with an open run, once whatever an earlier process left unfinished is done.
Errand = Callable[[Executor, Lab], Awaitable[None]]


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
            with listening_to(folder, config, listeners) as listening:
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
                with listening_to(folder, config, listeners) as listening:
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
