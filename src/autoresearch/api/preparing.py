"""What `run` and `check` both do first."""

from pathlib import Path

from autoresearch.api.equipment import OwnAgent, check_agents
from autoresearch.model.config import TUNER, Config
from autoresearch.model.errors import UsageError
from autoresearch.model.records import Snapshot
from autoresearch.model.settings import Settings, flatten, resolve
from autoresearch.rules.knobs import find_knobs
from autoresearch.runners.setup import run_setup
from autoresearch.store.project import CONFIG, read_settings
from autoresearch.store.runs import RunFolder
from autoresearch.store.snapshot import take_snapshot
from autoresearch.store.trees import Trees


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


def spares_core(config: Config, manual: bool) -> bool:
    """Whether agents will work while an evaluation is being timed."""
    return not manual and config.rungs != (TUNER,) and (config.search.overlap or config.search.jobs > 1)
