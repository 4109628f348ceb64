"""What comes before the loop: the config, the snapshot, and the sandbox, runner and agents that they ask for."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from autoresearch.agents.base import Agent, AgentFunction, AgentObject, CustomAgent
from autoresearch.config.schema import Backend, Config, Rung
from autoresearch.config.settings import CONFIG, Settings, flatten, read_settings, resolve
from autoresearch.errors import AutoresearchError, UsageError, require_extra
from autoresearch.evaluation.base import Runner
from autoresearch.evaluation.local import LocalRunner
from autoresearch.evaluation.slots import divide, spare_slot
from autoresearch.evaluation.stage import run_setup
from autoresearch.journal.folder import RunFolder
from autoresearch.journal.records import Snapshot
from autoresearch.loop.resources import RunResources, ShellPlaces
from autoresearch.project.snapshot import take_snapshot
from autoresearch.project.trees import Trees
from autoresearch.sandbox.mechanisms import open_sandbox
from autoresearch.sandbox.policy import Sandbox
from autoresearch.sandbox.scratch import remove_scratch, scratch_folder
from autoresearch.sandbox.secrets import run_masker
from autoresearch.tuner.knobs import find_knobs

OwnAgent = AgentFunction | AgentObject


def check_agents(config: Config, ladder: Sequence[Rung], own: OwnAgent | None, *, cap_is_set: bool) -> None:
    """Refuse, before anything runs, a ladder that could not be used."""
    for rung in ladder:
        if rung.backend == "command" and not rung.command:
            raise UsageError('The command back end needs a program: set agent.command, such as "my-agent --yes".')
        if rung.backend == "custom" and own is None:
            raise UsageError("This run's agent was given in Python. Pass `agent=` again, or set agent.backend.")
        if rung.backend == "api" and cap_is_set and config.limits.cost is not None:
            from autoresearch.agents.api import is_priced

            if not is_priced(rung):
                raise UsageError(
                    f"The price of {rung.model} is not known, so your cost cap could not hold. Give it in dollars for "
                    'a million tokens, as agent.price = { input = 0.5, output = 2 }, or set limits.cost = "none".'
                )


@asynccontextmanager
async def open_resources(
    folder: RunFolder, config: Config, snapshot: Snapshot, ladder: Sequence[Rung], spare: bool, own: OwnAgent | None
) -> AsyncIterator[RunResources]:
    """`spare` asks for a core to be left to the agents."""
    async with AsyncExitStack() as stack:
        project, trees, scratch = folder.project, Trees(folder.trees), scratch_folder(folder.path)
        stack.callback(remove_scratch, scratch)
        masker = run_masker(config, project)
        sandbox = await open_sandbox(config.sandbox, scratch, masker)
        stack.push_async_callback(sandbox.close)
        runner: Runner
        cores: tuple[int, ...]
        if config.search.cluster:
            require_extra("cluster", "distributed")
            from autoresearch.evaluation.cluster.runner import ClusterRunner

            runner = cluster = await ClusterRunner.connect(config, project, trees, snapshot)
            capacity, confinement, cores = cluster.capacity, cluster.sandbox, ()
            here, _ = divide(1, None, spare=False)
            places = ShellPlaces(None, here) if cluster.shares_this_machine else ShellPlaces(here[0], ())
        else:
            slots, cores = divide(config.search.jobs, config.task.gpus, spare=spare)
            runner = LocalRunner(config, project, trees, snapshot, sandbox, scratch, slots)
            capacity, confinement = len(slots), sandbox.name
            places = ShellPlaces(spare_slot(cores) if cores else None, slots)
        stack.push_async_callback(runner.close)
        backends = {rung.backend for rung in ladder if rung.uses_model}
        agents = {backend: _agent(backend, sandbox, scratch, own) for backend in backends}
        try:
            yield RunResources(
                project, scratch, trees, sandbox, confinement, runner, capacity, agents, cores, places, masker
            )
        except AutoresearchError as error:  # its message may quote a command or a provider
            error.args = (masker.text(str(error)),)
            raise


def _agent(backend: Backend, sandbox: Sandbox, scratch: Path, own: OwnAgent | None) -> Agent:
    match backend:
        case "claude":
            from autoresearch.agents.claude import ClaudeAgent

            return ClaudeAgent(scratch)
        case "api":
            from autoresearch.agents.api import ApiAgent

            return ApiAgent()
        case "command":
            from autoresearch.agents.command import CommandAgent

            return CommandAgent(sandbox)
    assert own, "check_agents refuses a custom rung with no agent"
    return CustomAgent(own)


def configure(project: Path, overrides: Settings, own: OwnAgent | None) -> tuple[Config, Settings]:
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
    return config, file or {}


async def prepare(folder: RunFolder, config: Config, ladder: Sequence[Rung]) -> tuple[Snapshot, str | None]:
    """Set the task up and take its snapshot. Also says which values the tuner will turn, if it is on the ladder."""
    if config.task.setup:
        await run_setup(config.task.setup, folder.project)
    trees = Trees(folder.trees)
    snapshot = take_snapshot(folder.project, config.task, trees, config.sandbox.read)
    if all(rung.uses_model for rung in ladder):
        return snapshot, None
    knobs = find_knobs(trees.editable(snapshot.tree, config.task.edit))
    if not knobs:
        raise UsageError(
            "The tuner finds nothing to turn. Mark values with a comment such as `# tune: 1e-4..1e-1 log`."
        )
    return snapshot, "\n".join(["The tuner will turn:", *(f"  {knob}" for knob in knobs)])


def spares_core(config: Config, ladder: Sequence[Rung]) -> bool:
    """Whether agents will work while an evaluation is being timed."""
    return any(rung.uses_model for rung in ladder) and (config.search.overlap or config.search.jobs > 1)
