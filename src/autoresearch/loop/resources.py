"""What a run works with: its store, sandbox, runner and agents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from autoresearch.agents.base import Agent
from autoresearch.config.schema import Backend
from autoresearch.evaluation.base import Runner
from autoresearch.evaluation.slots import Slot
from autoresearch.masking import Masker
from autoresearch.project.trees import Trees
from autoresearch.sandbox.policy import Sandbox


class ShellPlaces(NamedTuple):
    """Where on this machine an agent's commands can run."""

    spare: Slot | None  # at any time
    slots: Sequence[Slot]  # in turns with the evaluations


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
    shell_places: ShellPlaces
    masker: Masker
