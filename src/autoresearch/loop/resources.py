"""What a run works with: its store, sandbox, runner and agents."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from autoresearch.agents.base import Agent
from autoresearch.config.schema import Backend
from autoresearch.evaluation.base import Runner
from autoresearch.journal.events import Event, Progress
from autoresearch.journal.state import RunState
from autoresearch.project.trees import Trees
from autoresearch.sandbox.policy import Sandbox

Listener = Callable[[Event | Progress, RunState], None]


@dataclass(frozen=True)
class RunResources:
    project: Path
    scratch: Path
    trees: Trees
    sandbox: Sandbox
    confinement: str  # the mechanism that evaluations run under, here or on a cluster
    runner: Runner
    slots: int
    agents: Mapping[Backend, Agent]
    agent_cores: tuple[int, ...]
