"""Choosing the sandbox, the runner and the agents that a config asks for."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from autoresearch.agents.base import Agent
from autoresearch.agents.custom import AgentFunction, AgentObject, CustomAgent
from autoresearch.agents.tuner import TunerAgent
from autoresearch.api.extras import require_extra
from autoresearch.engine.lab import Lab
from autoresearch.model.config import TUNER, Backend, Config
from autoresearch.model.errors import UsageError
from autoresearch.model.records import Snapshot
from autoresearch.runners.base import Runner
from autoresearch.runners.local import LocalRunner
from autoresearch.runners.policy import Sandbox
from autoresearch.runners.sandbox import open_sandbox
from autoresearch.runners.scratch import remove_scratch, scratch_folder
from autoresearch.runners.slots import divide
from autoresearch.store.runs import RunFolder
from autoresearch.store.trees import Trees

OwnAgent = AgentFunction | AgentObject


def check_agents(config: Config, own: OwnAgent | None, *, cap_is_set: bool) -> None:
    """Refuse, before anything runs, a ladder that could not be used."""
    for rung in config.rungs:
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
async def equip(
    folder: RunFolder,
    config: Config,
    snapshot: Snapshot,
    *,
    manual: bool,
    spare_core: bool,
    own: OwnAgent | None = None,
) -> AsyncIterator[Lab]:
    async with AsyncExitStack() as stack:
        project, trees, scratch = folder.project, Trees(folder.trees), scratch_folder(folder.path)
        stack.callback(remove_scratch, scratch)
        sandbox = await open_sandbox(config.sandbox, scratch)
        stack.push_async_callback(sandbox.close)
        runner: Runner
        cores: tuple[int, ...]
        if config.search.cluster:
            require_extra("cluster", "distributed")
            from autoresearch.runners.cluster import ClusterRunner

            runner = cluster = await ClusterRunner.connect(config, project, trees, snapshot)
            capacity, confinement, cores = cluster.capacity, cluster.sandbox, ()
        else:
            slots, cores = divide(config.search.jobs, config.task.gpus, spare=spare_core)
            runner = LocalRunner(config, project, trees, snapshot, sandbox, scratch, slots)
            capacity, confinement = len(slots), sandbox.name
        stack.push_async_callback(runner.close)
        backends: set[Backend] = {TUNER.backend, *(() if manual else (rung.backend for rung in config.rungs))}
        agents = {backend: _agent(backend, sandbox, scratch, own) for backend in backends}
        yield Lab(project, scratch, trees, sandbox, confinement, runner, capacity, agents, cores)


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
        case "custom" if own:
            return CustomAgent(own)
    return TunerAgent()
