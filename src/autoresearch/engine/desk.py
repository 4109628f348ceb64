"""Where an agent works."""

from dataclasses import replace

from autoresearch.engine.lab import Lab
from autoresearch.model.config import Config, Rung
from autoresearch.model.records import Snapshot
from autoresearch.runners.grants import base_policy
from autoresearch.runners.policy import Policy
from autoresearch.store.workspace import Workspace


class Desk:
    """A scratch copy for one call at a time, and the limits on what is done there."""

    def __init__(self, lab: Lab, config: Config, snapshot: Snapshot, number: int) -> None:
        folder = lab.scratch / f"agent{number}"
        temp = folder / "tmp"
        temp.mkdir(parents=True)
        self.workspace = Workspace(lab.trees, snapshot, folder / "copy", lab.sandbox.input_root(lab.project))
        self._policy = base_policy(config.sandbox, snapshot, lab.project, self.workspace.folder, temp)

    def policy(self, rung: Rung) -> Policy:
        return replace(self._policy, trusted=True, network=True) if rung.backend == "command" else self._policy
