"""One call to an agent: a scratch copy and a prompt go in, and the edit comes out as a tree."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from autoresearch.agents.base import Request, Tried
from autoresearch.engine.actions import Ask
from autoresearch.engine.desk import Desk
from autoresearch.engine.findings import Findings
from autoresearch.engine.lab import Lab
from autoresearch.engine.prompt import Prompter
from autoresearch.model.config import TUNER
from autoresearch.model.errors import Fault
from autoresearch.model.events import CallFinished
from autoresearch.model.records import ANALYSES, FINAL_PURPOSES
from autoresearch.model.state import RunState
from autoresearch.model.text import plain, shorten
from autoresearch.store.review import review

TEXT_CHARACTERS = 32_000


class Caller:
    def __init__(self, state: RunState, findings: Findings, lab: Lab) -> None:
        self._state, self._lab = state, lab
        self._prompter = Prompter(state, findings, lab.project)
        self._free: list[Desk] = []
        self._desks = 0

    async def call(self, number: int, ask: Ask) -> CallFinished:
        """Raises a `Fault` if the provider fails."""
        iteration, edit, trees = ask.iteration, self._state.config.task.edit, self._lab.trees
        tree = self._tree_for(ask)
        with self._desk() as desk:
            desk.workspace.reset(tree, untouched=True)
            request, began = self._request(ask, desk, tree), time.monotonic()
            reply = await self._lab.agents[ask.rung.backend].call(request)
            seconds = time.monotonic() - began
            try:
                edited = desk.workspace.capture(edit) if request.edit and not reply.timed_out else None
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

    def _tree_for(self, ask: Ask) -> str:
        if ask.role == "propose":
            return ask.iteration.parent.start.tree
        return ask.iteration.tree if ask.role == "repair" and ask.iteration.tree else self._state.best_tree

    def _request(self, ask: Ask, desk: Desk, tree: str) -> Request:
        state, iteration, trees = self._state, ask.iteration, self._lab.trees
        edit = state.config.task.edit
        files = trees.editable(tree, edit)
        request = Request(
            role=ask.role,
            iteration=iteration.number,
            rung=ask.rung.model_copy(update={"timeout": min(ask.rung.seconds, max(1.0, ask.seconds))}),
            folder=desk.workspace.folder,
            system=self._prompter.system,
            task=self._prompter.task,
            prompt="",
            edit=edit if ask.role not in ANALYSES else (),
            files=files,
            policy=desk.policy(ask.rung),
            max_cost_usd=ask.grant.max_cost_usd,
            cores=self._lab.agent_cores,
            seed=state.start.seed,
        )
        if ask.rung == TUNER:
            partner = iteration.start.source == "tuner" and not state.start.manual
            return replace(request, partner=partner, history=self._history())
        diff = trees.diff(iteration.parent.start.tree, iteration.tree) if iteration.tree else ""
        return replace(request, prompt=self._prompter.prompt(ask.role, files, iteration, diff))

    def _history(self) -> list[Tried]:
        state = self._state
        sign, read = state.config.task.sign, partial(self._lab.trees.editable, edit=state.config.task.edit)
        searched = [each for each in state.measured if each.start.purpose not in FINAL_PURPOSES]
        scores = [(each.start.tree, None if each.value is None else sign * each.value) for each in searched]
        waiting = [(each.tree, None) for each in state.open.values() if each.tree]
        return [Tried(tree, score, partial(read, tree)) for tree, score in (*scores, *waiting)]

    @contextmanager
    def _desk(self) -> Iterator[Desk]:
        if not self._free:
            self._free.append(Desk(self._lab, self._state.config, self._state.start.snapshot, self._desks))
            self._desks += 1
        desk = self._free.pop()
        try:
            yield desk
        finally:
            self._free.append(desk)
