"""An agent's scratch copy of the project, and the limits on what is done there."""

import os
import sys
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
from autoresearch.sandbox.inotify import CHANGES, IS_FOLDER, Inotify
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
            ignored=self._ignore_rules(snapshot) if has_shell else (),
        )
        self.tree = snapshot.tree  # as it was when last looked at
        self._watch: Inotify | None = None
        self._watched: dict[int, str] = {}  # the folders, by their watches

    def _ignore_rules(self, snapshot: Snapshot) -> list[str]:
        """A build in the shell may write among the editable files, as Cython does."""
        file = self._trees.file(snapshot.tree, ".gitignore")
        return file.data.decode("utf-8-sig", errors="replace").splitlines() if file else []

    @property
    def folder(self) -> Path:
        return self.workspace.folder

    def policy(self, rung: Rung) -> Policy:
        return replace(self._policy, trusted=True, network=True) if rung.backend == "command" else self.shell_policy

    def reset(self, tree: str) -> None:
        self.workspace.reset(tree)
        self.tree = tree
        remove(self.shell_policy.temp)

    def put_back_slips(self, *, quickly: bool = False) -> dict[str, str]:
        """Undo each change since the last look that is out of scope. Gives the paths, each with the reason.

        A quick look spares a large project the check of every file, but may miss a change in a new folder.
        """
        before, touched = self.tree, self._touched() if quickly else None
        found = (
            self.workspace.capture(self._edit)
            if touched is None
            else self.workspace.recapture(self._edit, before, touched)
        )
        undone = slips(self._trees, before, found, self._edit)
        self.tree = found
        self.set_tree(self._trees.update(found, undone, lambda path: self._trees.file(before, path)))
        return undone

    def _touched(self) -> set[str] | None:
        """The files that were written since this was last asked; None if that is not known."""
        if self._watch:
            events = list(self._watch.events())
            if all(name and not mask & IS_FOLDER for _, mask, name in events):
                return {self._watched[watch] + name for watch, _, name in events}
        if sys.platform == "linux":
            try:  # after any change to a folder too, since one that was made anew has lost its watch
                self._watch = watch = self._watch or Inotify()
                self._watched |= {watch.watch(self.folder / each, CHANGES): each for each in self.workspace.folders}
            except OSError:  # such as a folder that is gone, or the system's limit on watches
                self.stop_watching()
        return None

    def stop_watching(self) -> None:
        if self._watch:
            self._watch.close()
        self._watch, self._watched = None, {}

    def set_tree(self, tree: str) -> None:
        self.workspace.overwrite(self.tree, tree)
        self.tree = tree
