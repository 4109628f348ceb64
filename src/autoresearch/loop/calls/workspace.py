"""An agent's scratch copy of the project, and the limits on what is done there."""

import os
from dataclasses import replace
from pathlib import Path

from autoresearch.config.schema import Config, Rung
from autoresearch.evaluation.workspace import loose_files
from autoresearch.journal.records import Snapshot
from autoresearch.loop.resources import RunResources
from autoresearch.project.folders import remove
from autoresearch.project.scope import slips
from autoresearch.project.workspace import Workspace
from autoresearch.sandbox.grants import base_policy, shell_policy, task_commands
from autoresearch.sandbox.policy import Policy


class AgentWorkspace:
    """It serves one call at a time."""

    def __init__(self, resources: RunResources, config: Config, snapshot: Snapshot, number: int) -> None:
        folder, project = resources.scratch / f"agent{number}", resources.project
        self.notes, self.history = folder / "notes", resources.scratch / "history"
        for each in folder / "tmp", self.notes, self.history:
            each.mkdir(parents=True, exist_ok=True)
        self._trees, self._edit = resources.trees, config.task.edit
        policy = base_policy(config.sandbox, snapshot, project, folder / "copy", folder / "tmp")
        self._policy = replace(
            policy, read=(*policy.read, self.history), task_commands=task_commands(config.task), notes=self.notes
        )
        self.shell_policy = shell_policy(replace(self._policy, temp=folder / "sh"), snapshot)
        # The sandbox would link these into the copy, where they would look like the agent's work.
        granted = (path for path in self.shell_policy.read if path.is_relative_to(project) and path != project)
        names = (str(path.relative_to(project)) for path in granted if os.path.lexists(path))
        linked = (*snapshot.inputs, *(name for name in names if not self._trees.entry(snapshot.tree, name)))
        has_shell = any(rung.has_tools and rung.shell for rung in config.rungs)
        loose = loose_files(config, project, snapshot) if has_shell else {}
        self.workspace = Workspace(
            self._trees,
            snapshot.model_copy(update={"inputs": linked}),
            policy.copy,
            resources.sandbox.input_root(project),
            config.task.cache,
            {name: path for name, path in loose.items() if path in self.shell_policy.inputs},
        )
        self.tree = snapshot.tree  # as it was when last looked at

    @property
    def folder(self) -> Path:
        return self.workspace.folder

    def policy(self, rung: Rung) -> Policy:
        return replace(self._policy, trusted=True, network=True) if rung.backend == "command" else self.shell_policy

    def reset(self, tree: str) -> None:
        self.workspace.reset(tree)
        self.tree = tree
        remove(self.shell_policy.temp)

    def put_back_slips(self) -> dict[str, str]:
        """Undo each change since the last look that is out of scope. Gives the paths, each with the reason."""
        before, found = self.tree, self.workspace.capture(self._edit)
        undone = slips(self._trees, before, found, self._edit)
        self.tree = found
        self.set_tree(self._trees.update(found, undone, lambda path: self._trees.file(before, path)))
        return undone

    def set_tree(self, tree: str) -> None:
        self.workspace.overwrite(self.tree, tree)
        self.tree = tree
