"""One call to an agent: a scratch copy and a prompt go in, and the edit comes out as a tree."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from autoresearch.agents.base import Request
from autoresearch.config.schema import TUNER, Config, Rung
from autoresearch.errors import Fault
from autoresearch.journal.events import CallFinished
from autoresearch.journal.records import ANALYSES, Snapshot
from autoresearch.journal.state import RunState
from autoresearch.loop.actions import CallAgent
from autoresearch.loop.prompt import Prompter
from autoresearch.loop.resources import RunResources
from autoresearch.project.scope import review
from autoresearch.project.workspace import Workspace
from autoresearch.sandbox.grants import base_policy, task_commands
from autoresearch.sandbox.policy import Policy
from autoresearch.selection.selection import Selection
from autoresearch.text import plain, shorten
from autoresearch.tuner.agent import TunerAgent

TEXT_CHARACTERS = 32_000


class AgentWorkspace:
    """A scratch copy for one call at a time, and the limits on what is done there."""

    def __init__(self, resources: RunResources, config: Config, snapshot: Snapshot, number: int) -> None:
        folder = resources.scratch / f"agent{number}"
        temp = folder / "tmp"
        temp.mkdir(parents=True)
        self.workspace = Workspace(
            resources.trees, snapshot, folder / "copy", resources.sandbox.input_root(resources.project)
        )
        policy = base_policy(config.sandbox, snapshot, resources.project, self.workspace.folder, temp)
        self._policy = replace(policy, task_commands=task_commands(config.task))

    def policy(self, rung: Rung) -> Policy:
        return replace(self._policy, trusted=True, network=True) if rung.backend == "command" else self._policy


class AgentCaller:
    def __init__(self, state: RunState, selection: Selection, resources: RunResources) -> None:
        self._state, self._resources = state, resources
        self._prompter = Prompter(state, selection, resources.project)
        self._agents = {TUNER.backend: TunerAgent(state, resources.trees), **resources.agents}
        self._free: list[AgentWorkspace] = []
        self._made = 0

    async def call(self, number: int, ask: CallAgent) -> CallFinished:
        """Raises a `Fault` if the provider fails."""
        iteration, edit, trees = ask.iteration, self._state.config.task.edit, self._resources.trees
        tree = self._tree_for(ask)
        with self._workspace() as copy:
            copy.workspace.reset(tree, untouched=True)
            request, began = self._request(ask, copy, tree), time.monotonic()
            reply = await self._agents[ask.proposer.rung.backend].call(request)
            seconds = time.monotonic() - began
            try:
                edited = copy.workspace.capture(edit) if request.edit and not reply.timed_out else None
            except Fault as fault:  # such as a full disk; the call was paid for all the same
                fault.cost_usd = reply.cost_usd
                raise
        rejection = review(trees, tree, edited, edit) if edited else None
        if edited and not rejection and ask.role == "repair":  # it may have undone the whole idea
            rejection = review(trees, iteration.parent.start.tree, edited, edit)
        return CallFinished(
            call=number,
            ending="timeout" if reply.timed_out else "done",
            seconds=seconds,
            cost_usd=reply.cost_usd,
            text=plain(shorten(reply.text, TEXT_CHARACTERS)).strip(),
            answered_by=reply.answered_by,
            tools=dict(reply.tools),
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            tree=edited,
            rejection=rejection[0] if rejection else None,
            reason=plain(rejection[1]) if rejection else "",
        )

    def _tree_for(self, ask: CallAgent) -> str:
        if ask.role == "propose":
            return ask.iteration.parent.start.tree
        return ask.iteration.tree if ask.role == "repair" and ask.iteration.tree else self._state.best_tree

    def _request(self, ask: CallAgent, copy: AgentWorkspace, tree: str) -> Request:
        state, iteration, trees = self._state, ask.iteration, self._resources.trees
        edit = state.config.task.edit
        files = trees.editable(tree, edit)
        rung = ask.proposer.rung
        prompt = ""
        if ask.proposer.uses_model:
            diff = trees.diff(iteration.parent.start.tree, iteration.tree) if iteration.tree else ""
            prompt = self._prompter.prompt(ask.role, files, iteration, diff)
        return Request(
            role=ask.role,
            iteration=iteration.number,
            rung=rung.model_copy(update={"timeout": min(rung.seconds, max(1.0, ask.seconds))}),
            folder=copy.workspace.folder,
            system=self._prompter.system,
            task=self._prompter.task,
            prompt=prompt,
            edit=edit if ask.role not in ANALYSES else (),
            files=files,
            policy=copy.policy(rung),
            max_cost_usd=ask.reservation.max_cost_usd,
            cores=self._resources.agent_cores,
        )

    @contextmanager
    def _workspace(self) -> Iterator[AgentWorkspace]:
        if not self._free:
            self._free.append(
                AgentWorkspace(self._resources, self._state.config, self._state.start.snapshot, self._made)
            )
            self._made += 1
        copy = self._free.pop()
        try:
            yield copy
        finally:
            self._free.append(copy)
