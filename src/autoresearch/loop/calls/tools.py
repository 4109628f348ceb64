"""The `shell`, `trial` and `restore` tools of one call."""

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from autoresearch.agents.base import ToolResult
from autoresearch.agents.clock import CallClock
from autoresearch.errors import Fault
from autoresearch.evaluation.slots import Slot
from autoresearch.journal.events import Noticed
from autoresearch.loop.actions import fresh_seed
from autoresearch.loop.calls.results import describe_trial
from autoresearch.loop.calls.shell import USUAL_SECONDS, Shell
from autoresearch.loop.calls.workspace import AgentWorkspace
from autoresearch.loop.trials import expected_seconds, forbids_trial
from autoresearch.project.paths import listed
from autoresearch.text import format_duration

if TYPE_CHECKING:
    from autoresearch.loop.executor import Executor

NO_TIME = ToolResult("There is no time left for that. Call `submit`.", failed=True)


class CallTools:
    def __init__(self, executor: "Executor", copy: AgentWorkspace, call: int) -> None:
        self._executor, self._copy, self._call = executor, copy, call
        self._state, self._resources, self._trees = executor.state, executor.resources, executor.resources.trees
        self._start = copy.tree
        self._mentioned: set[str] = set()
        self.has_run_commands = False
        self.waited_seconds = self.shell_seconds = self.trials_usd = 0.0

    def keeps(self, path: str) -> bool:
        return self._copy.workspace.would_capture(self._state.config.task.edit, path)

    def notice(self, text: str) -> None:
        self._executor.record(Noticed(text=text))

    async def shell(self, command: str, seconds: float | None, exclusive: bool, clock: CallClock) -> ToolResult:
        try:
            self.has_run_commands = True
            before = self._current_tree(quickly=True)
            async with self._hardware(exclusive, clock) as slot:
                if clock.left_for_commands <= 0:
                    return NO_TIME
                result = await self._shell.run(command, min(seconds or USUAL_SECONDS, clock.left_for_commands), slot)
            return result._replace(text="\n".join([result.text, *self._review(before)]))
        except Fault as fault:  # if it lasts, the next evaluation meets it too, and stops the run
            return ToolResult(str(fault), failed=True)

    async def trial(self, seconds: float | None, clock: CallClock) -> ToolResult:
        if refusal := self._refuse_trial(seconds, clock):
            return refusal
        try:
            async with self._executor.slots.turn(self._waiting(clock)) as slot:
                if refusal := self._refuse_trial(seconds, clock):
                    return refusal
                trial = await self._executor.trial(
                    self._current_tree(), seconds, slot, self._call, clock.left_for_commands
                )
        except Fault as fault:
            return ToolResult(str(fault), failed=True)
        self.trials_usd += trial.end.cost_usd if trial.end else 0.0
        return ToolResult(describe_trial(self._state, self._executor.folder, trial), failed=trial.value is None)

    def restore(self, iteration: int) -> ToolResult:
        earlier = self._state.iterations[iteration] if iteration < len(self._state.iterations) else None
        if not earlier or not earlier.tree:
            return ToolResult(f"There is no code from iteration {iteration}.", failed=True)
        before = self._current_tree()
        merged = self._trees.merge(earlier.parent.start.tree, before, earlier.tree)
        if merged == before:
            return ToolResult("Your files have that edit already.")
        if not merged and before != self._start:
            advice = f"Apply what you want of $AUTORESEARCH_HISTORY/{iteration}.diff yourself."
            return ToolResult(
                f"Nothing was changed: it conflicts, and would undo your own edits. {advice}", failed=True
            )
        self._copy.set_tree(merged or earlier.tree)
        self._copy.tree = before
        self._copy.put_back_slips()
        changed = listed(self._trees.changed(before, self._copy.tree))
        if merged:
            return ToolResult(f"Merged into {changed}.")
        return ToolResult(
            f"It conflicts with later edits, so these are now as they were then, without those: {changed}."
        )

    def _refuse_trial(self, seconds: float | None, clock: CallClock) -> ToolResult | None:
        budget, cap = self._executor.budget(), self._state.calls[self._call].start.max_cost_usd
        if limit := forbids_trial(budget, seconds):
            return ToolResult(f"The run has no room for a trial within {limit}.", failed=True)
        if cap is not None and self.trials_usd + budget.evaluation_usd > cap / 2:
            return ToolResult("This call has too few dollars left for a trial.", failed=True)
        if clock.left_for_commands <= 0:
            return NO_TIME
        if (needed := expected_seconds(budget, seconds)) > clock.left_for_commands:
            times = (
                f"about {format_duration(needed)}, and this call can spare {format_duration(clock.left_for_commands)}"
            )
            return ToolResult(f"That trial would take {times}. Ask for fewer `seconds`.", failed=True)
        return None

    @asynccontextmanager
    async def _hardware(self, exclusive: bool, clock: CallClock) -> AsyncIterator[Slot]:
        """Spare cores, or a turn on a slot. Where a cluster has workers on this machine, that is a turn on them all."""
        places, slots = self._resources.shell_places, self._resources.slots
        if places.spare and not (exclusive and places.slots):
            yield places.spare
            return
        wanted = 1 if len(places.slots) == slots else slots
        async with self._executor.slots.turn(self._waiting(clock), wanted) as number:
            began = time.monotonic()
            try:
                yield places.slots[number]
            finally:
                self.shell_seconds += wanted * (time.monotonic() - began)

    @contextmanager
    def _waiting(self, clock: CallClock) -> Iterator[None]:
        began = time.monotonic()
        try:
            with clock.paused():
                yield
        finally:
            self.waited_seconds += time.monotonic() - began

    @cached_property
    def _shell(self) -> Shell:
        variables = {
            "AUTORESEARCH_NOTES": str(self._copy.notes),
            "AUTORESEARCH_HISTORY": str(self._copy.history),
            "AUTORESEARCH_SEED": str(fresh_seed(self._state, -1 - self._call)),
        }
        for path, text in self._trees.editable(self._start, self._state.config.task.edit).items():
            (place := self._copy.shell_policy.temp / "start" / path).parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(text.encode())
        return Shell(self._state.config, self._resources.sandbox, self._copy.shell_policy, variables)

    def _current_tree(self, *, quickly: bool = False) -> str:
        self._copy.put_back_slips(quickly=quickly)
        return self._copy.tree

    def _review(self, before: str) -> Iterator[str]:
        """What a command has done to the edit, which the model may not have meant."""
        undone = self._copy.put_back_slips(quickly=True)
        for reason in dict.fromkeys(undone.values()):
            yield f"[Put back: {listed([path for path in undone if undone[path] == reason])} {reason}.]"
        if changed := self._trees.changed(before, self._copy.tree):
            yield f"[This changed your edit, in {listed(changed)}.]"
        if new := sorted(set(self._copy.workspace.left_out) - self._mentioned):
            self._mentioned.update(new)
            yield f"[Not editable, or taken for a build product, so no evaluation will have it: {listed(new)}.]"
