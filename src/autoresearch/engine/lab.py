"""The equipment that a run works with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from autoresearch.agents.base import Agent
from autoresearch.model.config import Backend
from autoresearch.model.events import Event, Progress
from autoresearch.model.state import RunState
from autoresearch.runners.base import Runner
from autoresearch.runners.policy import Sandbox
from autoresearch.store.trees import Trees

Listener = Callable[[Event | Progress, RunState], None]


@dataclass(frozen=True)
class Lab:
    project: Path
    scratch: Path
    trees: Trees
    sandbox: Sandbox
    confinement: str  # the mechanism that evaluations run under, here or on a cluster
    runner: Runner
    slots: int
    agents: Mapping[Backend, Agent]
    agent_cores: tuple[int, ...]
