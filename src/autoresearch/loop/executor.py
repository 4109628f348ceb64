"""Does what the planner says, and journals each step before it takes effect."""

import asyncio
import errno
import time
from collections.abc import Awaitable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import replace

from autoresearch.errors import AutoresearchError, Fault, TransientFault, UsageError
from autoresearch.evaluation.base import Job
from autoresearch.evaluation.inputs import input_digests
from autoresearch.journal import events as ev
from autoresearch.journal.file import Journal, masked
from autoresearch.journal.folder import Inbox, RunFolder
from autoresearch.journal.records import FINAL_PURPOSES, Measurement, Status
from autoresearch.journal.state import Evaluation, Listener
from autoresearch.loop import actions as do
from autoresearch.loop.budget import Budget, run_timeout
from autoresearch.loop.calls.caller import AgentCaller
from autoresearch.loop.decisions import event_for
from autoresearch.loop.planner import MACHINE_TRIES, Planner, is_to_blame
from autoresearch.loop.resources import RunResources
from autoresearch.loop.side_checks import SideChecks
from autoresearch.loop.slot_queue import SlotQueue
from autoresearch.loop.trials import trial_start
from autoresearch.selection.selection import Selection
from autoresearch.text import format_duration, plain, sentence

POLL_SECONDS = 0.2  # how soon `stop` and `steer` are noticed
LONGEST_WAIT_SECONDS = 300.0
QUICK_SECONDS = 3.0  # for which an agent may be kept waiting by a retest


class Executor:
    def __init__(
        self, folder: RunFolder, journal: Journal, resources: RunResources, listeners: Sequence[Listener]
    ) -> None:
        self.state = journal.state
        self._stop: do.EndRun | None = None
        self.folder, self._journal, self.resources, self._listeners = folder, journal, resources, listeners
        self._inbox = Inbox(folder.path)
        self.selection = Selection(self.state, resources.trees)
        self._news = asyncio.Event()
        self.slots = SlotQueue(self.state, resources.slots, self._news.set)
        self._caller = AgentCaller(self)
        self._provider, self._machine = Backoff(), Backoff()
        self._inputs_checked_at, self._next_input_check = 0, 0.0
        self._tasks: dict[asyncio.Task[None], ev.Event] = {}  # each with the event that started it

    async def run(self) -> None:
        """Work until the run ends, or until a manual run has nothing left to do."""
        try:
            if not self._tasks:  # otherwise the work in flight is this process's own
                self._write_off()
            while self.state.status == "running":
                self._read_inbox()
                self._check_inputs()
                if action := self._plan():
                    self.perform(action)
                elif self.slots.grant() or await self._interrupt_retest():
                    continue
                elif self.state.awaits_edits and self.state.idle and not self._machine.waiting:
                    return
                else:
                    await self._wait()
        except asyncio.CancelledError:
            await self._abandon("interrupted", "you ended it at once")
            raise
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            await self._abandon("failed", "the disk is full")
            raise Fault("The disk is full. Free some space, then resume.") from None
        except AutoresearchError as error:
            await self._abandon("failed", plain(str(error)).partition("\n")[0])
            raise
        finally:
            await self._cancel_tasks()

    def perform(self, action: do.Action) -> None:
        self.record(event := event_for(action, self.state, self.selection, self.slots.free))
        if isinstance(event, ev.EvaluationStarted):
            self._start(self._evaluate(event), event)
        elif isinstance(event, ev.CallStarted) and isinstance(action, do.CallAgent):
            self._start(self._call(event, action), event)

    async def trial(
        self, tree: str, seconds: float | None, slot: int, call: int | None = None, timeout: float | None = None
    ) -> Evaluation:
        """On a slot that the caller holds. It has no result if a fault or the timeout took it."""
        self.record(start := trial_start(self.state, tree, seconds, slot, call))
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._evaluate(start), timeout)
        finally:
            self._write_off_evaluation(start.evaluation)
        return self.state.evaluations[start.evaluation]

    def wind_down(self, status: Status, reason: str) -> None:
        """End after the work in flight. No call starts, and each edit that is paid for still runs."""
        self._stop = do.EndRun(status, reason)
        if not self.state.idle:
            self.record(ev.Noticed(text=f"Finishing the work in flight, since {reason}."))

    def record(self, event: ev.Event) -> None:
        self._journal.append(event := masked(event, self.resources.masker))
        self.tell(event)

    def tell(self, event: ev.Event | ev.Progress) -> None:
        for listener in self._listeners:
            listener(event, self.state)

    def _write_off(self) -> None:
        """Close the work that will never finish. It may have been billed, so it is charged what was set aside."""
        for number, call in list(self.state.calling.items()):
            self.record(ev.CallFinished(call=number, ending="lost", cost_usd=call.start.reserved_usd))
        for number in list(self.state.running):
            self._write_off_evaluation(number)

    def _write_off_evaluation(self, number: int) -> None:
        if number in self.state.running:
            self.record(ev.EvaluationFinished(evaluation=number, result=None, cost_usd=self.budget().evaluation_usd))

    def budget(self) -> Budget:
        return Budget(self.state, self.resources.slots, time.time())

    def _plan(self) -> do.Action | None:
        """An agent that waits for a slot goes before any evaluation, but for the second run of a quick pair."""
        budget, may_evaluate = self.budget(), bool(self.slots.free) and not self._machine.waiting
        planner = Planner(self.state, self.selection, budget, not self._provider.waiting, may_evaluate, self._stop)
        action = planner.next_action()
        if isinstance(action, do.Evaluate) and self.slots.has_waiters:
            return action if action.pair in self.state.half_pairs and budget.retest_seconds < QUICK_SECONDS else None
        return action

    async def _interrupt_retest(self) -> bool:
        """A retest only fills idle time, so one that has long to go gives way to an agent that waits for its slot."""
        for task, start in self._tasks.items() if self.slots.has_waiters else ():
            is_retest = isinstance(start, ev.EvaluationStarted) and start.purpose == "retest"
            if is_retest and start.at + self.budget().retest_seconds > time.time() + QUICK_SECONDS and task.cancel():
                assert isinstance(start, ev.EvaluationStarted)
                await asyncio.wait([task])
                del self._tasks[task]
                self._write_off_evaluation(start.evaluation)
                return True
        return False

    def _start(self, work: Coroutine[None, None, None], start: ev.Event) -> None:
        task = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._news.set())
        self._tasks[task] = start

    async def _call(self, start: ev.CallStarted, ask: do.CallAgent) -> None:
        try:
            finished = await self._caller.call(start.call, ask)
        except UsageError:  # such as a broken template: no model was asked
            self.record(ev.CallFinished(call=start.call, ending="fault", cost_usd=0.0))
            raise
        except Fault as fault:
            seconds, reason = time.time() - start.at, plain(str(fault))
            self.record(
                ev.CallFinished(
                    call=start.call, ending="fault", seconds=seconds, cost_usd=fault.cost_usd, reason=reason
                )
            )
            if not isinstance(fault, TransientFault):
                raise
            self.record(self._provider.wait_out(fault))
        else:
            self._provider.succeeded()
            self.record(finished)

    async def _evaluate(self, start: ev.EvaluationStarted) -> None:
        state, task, baseline = self.state, self.state.config.task, self.state.baseline
        job = Job(
            start.evaluation,
            start,
            start.slot,
            timeout=run_timeout(task, start.budget, baseline.result if baseline else None),
            log=self.folder.log(start.evaluation),
            first_run=not baseline,
            test=task.holdout and start.purpose in FINAL_PURPOSES,
            # Checks often compare with answers that are right only for the seeds as they are written.
            checks=start.reseed == "none" and not (start.purpose == "retest" and start.tree in state.values),
            baseline=baseline.result if baseline else None,
            run_began=state.start.at,
        )

        def run_again(tree: str) -> Awaitable[Measurement]:
            spec, log = start.model_copy(update={"tree": tree}), job.log.with_suffix(".pair.log")
            return self.resources.runner.evaluate(replace(job, spec=spec, log=log, checks=False), self.tell)

        try:
            result = await self.resources.runner.evaluate(job, self.tell)
            result = await SideChecks(state, self.selection, self.budget, run_again).apply(start, result)
        except Fault as fault:
            cost = fault.cost_usd or 0.0
            iteration = None if start.iteration is None else state.iterations[start.iteration]
            if isinstance(fault, TransientFault) and iteration and is_to_blame(state, iteration):
                reason = f"{fault} It did so each time, and the best code does not."
                result = Measurement(failure="crash", reason=reason, cost_usd=cost)
            else:
                self.record(ev.EvaluationFinished(evaluation=job.evaluation, result=None, cost_usd=cost))
                if not isinstance(fault, TransientFault) or (not iteration and self._machine.failures >= MACHINE_TRIES):
                    raise
                self.record(self._machine.wait_out(fault))
                return
        self._machine.succeeded()
        self.record(ev.EvaluationFinished(evaluation=job.evaluation, result=result, cost_usd=result.cost_usd))
        if result.failure and not baseline:
            raise baseline_failure(result)

    def _check_inputs(self) -> None:
        """Between evaluations, in a hundredth of the search's time at most; after the search, whenever none runs."""
        state, began = self.state, time.monotonic()
        is_due = began >= self._next_input_check or (state.search_ended and state.idle)
        if not state.baseline or len(state.measured) == self._inputs_checked_at or not is_due:
            return
        digests = input_digests(self.resources.project, state.config, state.start.snapshot, state.changed_inputs)
        if news := {path: digest for path, digest in digests.items() if state.inputs.get(path) != digest}:
            self.record(ev.InputsChecked(digests=news))
        self._inputs_checked_at, self._next_input_check = len(state.measured), began + 100 * (time.monotonic() - began)

    def _read_inbox(self) -> None:
        self._inbox.deliver(self.state.notes, self.record)
        if self._inbox.take_stop():
            self.wind_down("stopped", "you asked it to stop")

    async def _wait(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                await self._news.wait()
        self._news.clear()
        for task in [each for each in self._tasks if each.done()]:
            del self._tasks[task]
            task.result()

    async def _cancel_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._tasks.clear()

    async def _abandon(self, status: Status, reason: str) -> None:
        await self._cancel_tasks()
        with suppress(Fault):  # on a full disk nothing more can be written, and `resume` does the same
            self._write_off()
            self.perform(do.EndRun(status, reason))


def baseline_failure(result: Measurement) -> AutoresearchError:
    return AutoresearchError(
        f"Your code fails before any edit ({result.failure}): {result.reason}\n{result.tail}".strip()
    )


class Backoff:
    """Waits out a fault, longer each time that it comes back."""

    def __init__(self) -> None:
        self.failures = 0  # in a row
        self._until = 0.0

    @property
    def waiting(self) -> bool:
        return time.time() < self._until

    def succeeded(self) -> None:
        self.failures = 0

    def wait_out(self, fault: TransientFault) -> ev.Noticed:
        if not self.waiting:  # work that failed together is one fault
            self.failures += 1
        doubled = min(LONGEST_WAIT_SECONDS, 0.5 * 2 ** min(self.failures, 20))
        seconds = doubled if fault.retry_after is None else max(1.0, fault.retry_after)
        self._until = max(self._until, time.time() + seconds)
        return ev.Noticed(text=f"{sentence(str(fault))} Waiting {format_duration(seconds)}, then trying again.")
