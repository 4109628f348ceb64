"""One call to an agent: a scratch copy and a prompt go in, and the edit comes out as a tree."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from autoresearch.agents.base import Reply, Request
from autoresearch.config.schema import TUNER
from autoresearch.errors import Fault
from autoresearch.journal.events import CallFinished
from autoresearch.journal.records import ANALYSES
from autoresearch.loop.actions import CallAgent
from autoresearch.loop.calls.history import History
from autoresearch.loop.calls.notes import store_notes, write_notes
from autoresearch.loop.calls.prompt import Prompter
from autoresearch.loop.calls.tools import CallTools
from autoresearch.loop.calls.workspace import AgentWorkspace
from autoresearch.project.embedded import embedded_data
from autoresearch.project.scope import review
from autoresearch.text import plain, shorten
from autoresearch.tuner.agent import TunerAgent

if TYPE_CHECKING:
    from autoresearch.loop.executor import Executor

TEXT_CHARACTERS = 32_000
CLOSING_SECONDS = 5.0  # kept back from a call for ending it, so that its edit still starts within the time limit


class AgentCaller:
    def __init__(self, executor: "Executor") -> None:
        self._executor, self._state, self._resources = executor, executor.state, executor.resources
        self._trees = self._resources.trees
        self._prompter = Prompter(self._state, executor.selection, executor.folder)
        self._history = History(self._state, self._trees, executor.folder)
        self._agents = {TUNER.backend: TunerAgent(self._state, self._trees), **self._resources.agents}
        self._free: list[AgentWorkspace] = []
        self._made = 0

    async def call(self, number: int, ask: CallAgent) -> CallFinished:
        """Raises a `Fault` if the provider fails before there is an edit."""
        tree, notes, trees = self._tree_for(ask), self._state.agent_notes, self._trees
        with self._workspace() as copy:
            copy.reset(tree)
            tools = CallTools(self._executor, copy, number)
            request, began = self._request(ask, copy, tools), time.monotonic()
            reply, ending = await self._ask(request, copy, tree)
            seconds = time.monotonic() - began - tools.waited_seconds
            try:
                if tools.has_run_commands:  # one may have been cut off before its slips were undone
                    copy.put_back_slips()
                edited = copy.workspace.capture(request.edit, last=True) if request.edit else None
                notes = store_notes(trees, notes, self._state.agent_notes, copy.notes) if request.notes else None
            except Fault as fault:  # such as a full disk; the call was paid for all the same
                fault.cost_usd = reply.cost_usd
                raise
        parent, edit = ask.iteration.parent.start.tree, request.edit
        rejection = review(trees, tree, edited, edit) if edited else None
        if edited and not rejection and ask.role == "repair":  # it may have undone the whole idea
            rejection = review(trees, parent, edited, edit)
        return CallFinished(
            call=number,
            ending=ending,
            seconds=seconds,
            waited_seconds=tools.waited_seconds,
            shell_seconds=tools.shell_seconds,
            cost_usd=reply.cost_usd,
            text=plain(shorten(reply.text, TEXT_CHARACTERS)).strip(),
            answered_by=reply.answered_by,
            tools=dict(reply.tools),
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            tree=edited,
            rejection=rejection[0] if rejection else None,
            reason=plain(rejection[1]) if rejection else "",
            data_bytes=embedded_data(trees, parent, edited) if edited else 0,
            notes=notes,
        )

    async def _ask(
        self, request: Request, copy: AgentWorkspace, tree: str
    ) -> tuple[Reply, Literal["done", "timeout", "cut_off"]]:
        try:
            reply = await self._agents[request.rung.backend].call(request)
        except Fault as fault:
            if not (request.edit and request.rung.has_tools):
                raise
            copy.put_back_slips()
            if review(self._trees, tree, copy.tree, request.edit):
                raise
            return Reply(f"Unfinished: the provider failed.\n\n{fault}", fault.cost_usd), "cut_off"
        return reply, "timeout" if reply.timed_out else "done"

    def _tree_for(self, ask: CallAgent) -> str:
        if ask.role == "propose":
            return ask.iteration.parent.start.tree
        return ask.iteration.tree if ask.role == "repair" and ask.iteration.tree else self._state.best_tree

    def _request(self, ask: CallAgent, copy: AgentWorkspace, tools: CallTools) -> Request:
        edit, closing = self._state.config.task.edit, min(CLOSING_SECONDS, ask.seconds / 4)
        wall_seconds = max(1.0, ask.seconds - closing)
        rung = ask.proposer.rung.model_copy(update={"timeout": min(ask.proposer.rung.seconds, wall_seconds)})
        request = Request(
            role=ask.role,
            iteration=ask.iteration.number,
            rung=rung,
            folder=copy.folder,
            system="",
            task="",
            prompt="",
            edit=edit if ask.role not in ANALYSES else (),
            files=self._trees.editable(copy.tree, edit),
            policy=copy.policy(rung),
            max_cost_usd=ask.reservation.max_cost_usd,
            cores=self._resources.agent_cores,
            deadline=time.monotonic() + wall_seconds,
        )
        if not ask.proposer.uses_model:
            return request
        write_notes(self._trees, self._state.agent_notes, copy.notes)
        self._history.update(copy.history)
        mask = self._resources.masker.text
        return replace(
            request,
            system=self._prompter.system(rung),
            task=mask(self._prompter.task),
            prompt=mask(self._prompter.prompt(ask.role, request.files, ask.iteration, rung, request.max_cost_usd)),
            mask=mask,
            notes=copy.notes,
            history=copy.history,
            harness=tools,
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
            copy.stop_watching()
            self._free.append(copy)
