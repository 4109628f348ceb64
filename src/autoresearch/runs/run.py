"""Start, resume and load runs. The loop is imported only by the calls that need it, so that reading stays quick."""

import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from autoresearch.config import settings as layers
from autoresearch.config.settings import CONFIG, Settings
from autoresearch.errors import UsageError
from autoresearch.journal.events import Event
from autoresearch.journal.file import Journal, RunBusy, has_writer, read_events
from autoresearch.journal.folder import HOME, Inbox, RunFolder
from autoresearch.journal.state import Evaluation, Iteration, Listener, RunState
from autoresearch.text import plain

if TYPE_CHECKING:
    from autoresearch.project.trees import Trees
    from autoresearch.reports.formats import Format
    from autoresearch.runs.prepare import OwnAgent
    from autoresearch.runs.process import ManualStep

MAX_NOTE = 4000  # characters


def start(
    project: str | Path = ".",
    *,
    name: str | None = None,
    preset: str | None = None,
    settings: Settings | None = None,
    agent: "OwnAgent | None" = None,
    on_event: Listener | None = None,
    manual: bool = False,
    group: str | None = None,
) -> "Run":
    """Run a search to its end. A manual run only measures the baseline, and stays open for `Run.try_edit`.

    `settings` are config keys such as {"limits.cost": 5}; they win over the preset, which wins over the file.
    """
    from autoresearch.runs.process import start_run

    overrides = {**layers.preset(preset), **layers.flatten(settings or {})}
    return Run(*start_run(Path(project).resolve(), name, overrides, agent, _listeners(on_event), manual, group))


def resume(
    run: str | Path | None = None,
    *,
    project: str | Path = ".",
    settings: Settings | None = None,
    agent: "OwnAgent | None" = None,
    on_event: Listener | None = None,
) -> "Run":
    """Go on after a stop or a crash, with any changes made to the config file since."""
    from autoresearch.runs.process import resume_run

    folder = load(run, project=project).folder
    return Run(folder, resume_run(folder, settings or {}, agent, _listeners(on_event)))


def load(run: str | Path | None = None, *, project: str | Path = ".") -> "Run":
    """A run by its name or folder; by default the project's latest."""
    return Run(RunFolder.find(find_project(project), run))


def load_group(name: str, *, project: str | Path = ".") -> list["Run"]:
    """The runs that one `--repeat` made under this name, or else the one run of that name."""
    named = [Run(folder) for folder in RunFolder.all(find_project(project)) if folder.path.name.startswith(f"{name}-")]
    return [run for run in named if run.state.start.group == name] or [load(name, project=project)]


def find_project(folder: str | Path) -> Path:
    """The folder itself, or the nearest one above it that has runs."""
    folder = Path(folder).resolve()
    marked = (each for each in (folder, *folder.parents) if (each / HOME).is_dir() or (each / CONFIG).is_file())
    return next(marked, folder)


class Run:
    def __init__(self, folder: RunFolder, state: RunState | None = None) -> None:
        self.folder = folder
        self._state = state

    def __repr__(self) -> str:
        return f"<Run {self.name}>"

    @property
    def name(self) -> str:
        return self.folder.path.name

    @property
    def state(self) -> RunState:
        """As it stood when first asked for, or after this object last changed it. `load` again for news."""
        self._state = self._state or self.folder.load()
        return self._state

    def events(self) -> list[Event]:
        return read_events(self.folder.journal)

    def summary(self) -> dict[str, Any]:
        """What `report --format json` prints."""
        from autoresearch.reports.summary import summary

        return summary(self.state)

    def report(self, format: "Format" = "md") -> str:
        from autoresearch.reports.formats import render

        return render(self.folder, self.state, format)

    def prompt(self) -> str:
        """What our own agent would be told next."""
        from autoresearch.loop.calls.prompt import next_prompt

        if not self.state.best:
            raise UsageError(f"Run {self.name} has no baseline yet, and so no prompt.")
        return next_prompt(self.state, self._trees, self.folder)

    def steer(self, text: str) -> None:
        """Add a note to every later prompt."""

        text = plain(text).strip()
        if not 0 < len(text) <= MAX_NOTE:
            raise UsageError(f"A note takes 1 to {MAX_NOTE:,} characters, since it goes into every later prompt.")
        inbox = Inbox(self.folder.path)
        inbox.leave_note(text)
        with suppress(RunBusy), closing(Journal(self.folder.journal)) as journal:  # a busy run's process delivers it
            inbox.deliver(journal.state.notes, journal.append)
        self._state = None

    def stop(self, on_event: Listener | None = None) -> bool:
        """Ask a running search to end after its work in flight; or end a manual one, with the final measurement.

        Says whether it has ended by now.
        """
        if has_writer(self.folder.journal):
            Inbox(self.folder.path).ask_to_stop()
            return False
        self._state = None
        if not self.state.ladder and self.state.status != "finished":
            from autoresearch.runs.process import finish

            self._run_step(finish, on_event)
        return True

    def try_edit(self, message: str, on_event: Listener | None = None) -> Iteration | None:
        """Judge the project folder, exactly as it is now, as a manual run's next iteration.

        Code that has run before is measured again. The answer is then its iteration, or None if it had none.
        """
        from autoresearch.runs.process import try_folder

        return self._try(partial(try_folder, message), on_event)

    def try_tuner(self, on_event: Listener | None = None) -> Iteration | None:
        """Give the tuner a manual run's next iteration. It starts from the best tree, and leaves the folder alone."""
        from autoresearch.runs.process import try_tuner

        return self._try(try_tuner, on_event)

    def trial(self, seconds: float | None = None, on_event: Listener | None = None) -> Evaluation:
        """Run the task's stages on the project folder as it is now, with no verdict. `seconds` is a shorter budget."""
        from autoresearch.runs.process import trial_folder

        if seconds is not None and not seconds > 0:
            raise UsageError(f"A trial's budget must be above zero, and {seconds:g} is not.")
        self._check_open()
        number = len(self.state.trials)
        self._run_step(partial(trial_folder, seconds), on_event)
        if len(self.state.trials) == number:
            raise UsageError(f"Run {self.name} was stopped before the trial began.")
        return self.state.trials[-1]

    def apply(self) -> list[str]:
        """Merge the result into the project folder, and return the paths that changed."""
        from autoresearch.project.apply import apply_to_folder

        state = self.state
        return apply_to_folder(self.folder.project, self._trees, state.start.snapshot.tree, state.best_tree)

    def apply_to_branch(self, branch: str) -> None:
        from autoresearch.project.apply import apply_to_branch
        from autoresearch.reports.headline import headline

        state, message = self.state, f"Apply the result of autoresearch run {self.name}\n\n{headline(self.state)}\n"
        apply_to_branch(self.folder.project, self._trees, state.start.snapshot.tree, state.best_tree, branch, message)

    def reset(self, iteration: int | None = None) -> tuple[list[str], Path]:
        """Make the folder's editable files the best ones, or an iteration's.

        Returns the paths changed, and where the old ones went.
        """
        from autoresearch.project.apply import reset_folder
        from autoresearch.project.snapshot import folder_edit

        state, project, trees = self.state, self.folder.project, self._trees
        wanted = state.best_tree if iteration is None else state.iteration(iteration).tree
        if not wanted:
            raise UsageError(f"Iteration {iteration} has no code.")
        current = folder_edit(project, state.config.task, trees, state.start.snapshot)
        backup = self.folder.path / "replaced" / f"{time.strftime('%Y%m%d-%H%M%S')}-{current[:8]}"
        return reset_folder(project, trees, current, wanted, backup, state.config.task.edit), backup

    @property
    def _trees(self) -> "Trees":
        from autoresearch.project.trees import Trees

        return Trees(self.folder.trees)

    def _check_open(self) -> None:
        self._state = None
        if self.state.ladder:
            raise UsageError(
                f"Run {self.name} has its own agent. To make the edits yourself: `autoresearch run --manual`."
            )
        if self.state.status == "finished":
            raise UsageError(f"Run {self.name} is finished. Open it again with `autoresearch resume {self.name}`.")

    def _try(self, step: "ManualStep", on_event: Listener | None) -> Iteration | None:
        self._check_open()
        number = len(self.state.judged)
        self._run_step(step, on_event)
        if again := self.state.measured_again:
            first = again.start.switched[0] if again.start.switched else self.state.first_tried(again.start.tree)
            return None if first is None else self.state.iterations[first]
        if len(self.state.judged) == number or self.state.open:
            raise UsageError(f"Run {self.name} was stopped, or ran out of time, before the edit was judged.")
        return self.state.iterations[-1]

    def _run_step(self, step: "ManualStep", on_event: Listener | None) -> None:
        from autoresearch.runs.process import resume_run

        self._state = None
        self._state = resume_run(self.folder, {}, None, _listeners(on_event), step)


def _listeners(on_event: Listener | None) -> list[Listener]:
    return [on_event] if on_event else []
