"""Does what the planner says, and journals each step before it takes effect."""

import asyncio
import errno
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from autoresearch.engine import actions as do
from autoresearch.engine.backoff import Backoff
from autoresearch.engine.caller import Caller
from autoresearch.engine.final_runs import ending
from autoresearch.engine.findings import Findings
from autoresearch.engine.lab import Lab, Listener
from autoresearch.engine.planner import Planner
from autoresearch.engine.starts import call_start, evaluation_start, iteration_start
from autoresearch.engine.verdicts import new_best, verdict
from autoresearch.model import events as ev
from autoresearch.model.errors import AutoresearchError, Fault, TransientFault, UsageError
from autoresearch.model.records import FINAL_PURPOSES, Measurement, Status
from autoresearch.model.text import plain
from autoresearch.rules.limits import Allowance, run_timeout
from autoresearch.runners.base import Job
from autoresearch.store.inbox import Inbox
from autoresearch.store.journal import Journal
from autoresearch.store.runs import RunFolder

POLL_SECONDS = 0.2  # how soon `stop` and `steer` are noticed
MACHINE_TRIES = 10  # a provider is waited for without end; a task that keeps saying "try again" is not


class Executor:
    def __init__(self, folder: RunFolder, journal: Journal, lab: Lab, listeners: Sequence[Listener]) -> None:
        self.state = journal.state
        self._stop: do.EndRun | None = None
        self._folder, self._journal, self._lab, self._listeners = folder, journal, lab, listeners
        self._inbox = Inbox(folder.path)
        self._findings = Findings(self.state, lab.trees)
        self._caller = Caller(self.state, self._findings, lab)
        self._provider, self._machine = Backoff(), Backoff()
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        """Work until the run ends, or until a manual run has nothing left to do."""
        try:
            self._write_off()
            while self.state.status == "running":
                self._read_inbox()
                if action := self._plan():
                    self.perform(action)
                elif self.state.start.manual and self.state.idle and not self._machine.waiting:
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
        state = self.state
        match action:
            case do.Open():
                self.record(iteration_start(action, state))
            case do.Ask():
                self.record(call := call_start(action, state))
                self._spawn(self._call(call, action))
            case do.Evaluate():
                self.record(evaluation := evaluation_start(action, state, self._lab.slots))
                self._spawn(self._evaluate(evaluation))
            case do.Carry(iteration, tree):
                self.record(ev.Rebased(iteration=iteration.number, parent=state.best_number, tree=tree))
            case do.Judge():
                self.record(verdict(action, state, self._findings))
            case do.Follow(best):
                self.record(new_best(best, state))
            case do.EndSearch(reason):
                self.record(ev.SearchEnded(reason=reason))
            case do.EndRun():
                self.record(ending(action, state, self._findings))

    def wind_down(self, status: Status, reason: str) -> None:
        """End after the work in flight. No call starts, and each edit that is paid for still runs."""
        self._stop = do.EndRun(status, reason)
        if not self.state.idle:
            self.record(ev.Noticed(text=f"Finishing the work in flight, since {reason}."))

    def record(self, event: ev.Event) -> None:
        self._journal.append(event)
        self.tell(event)

    def tell(self, event: ev.Event | ev.Progress) -> None:
        for listener in self._listeners:
            listener(event, self.state)

    def _write_off(self) -> None:
        """Close the work that will never finish. It may have been billed, so it is charged what was set aside."""
        for number, call in list(self.state.calling.items()):
            self.record(ev.CallFinished(call=number, ending="lost", cost_usd=call.start.reserved_usd))
        for number in list(self.state.running):
            self.record(ev.EvaluationFinished(evaluation=number, result=None, cost_usd=self.allowance().evaluation_usd))

    def allowance(self) -> Allowance:
        return Allowance(self.state, self._lab.slots, self.state.seconds + time.time() - self.state.last_at)

    def _plan(self) -> do.Action | None:
        may_evaluate = len(self.state.running) < self._lab.slots and not self._machine.waiting
        planner = Planner(
            self.state, self._findings, self.allowance(), not self._provider.waiting, may_evaluate, self._stop
        )
        return planner.next_action()

    async def _call(self, start: ev.CallStarted, ask: do.Ask) -> None:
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
        task, baseline = self.state.config.task, self.state.baseline
        job = Job(
            start.evaluation,
            start.tree,
            start.seed,
            start.slot,
            timeout=run_timeout(task, baseline.result if baseline else None),
            log=self._folder.log(start.evaluation),
            first_run=not baseline,
            test=task.holdout and start.purpose in FINAL_PURPOSES,
        )
        try:
            result = await self._lab.runner.evaluate(job, self.tell)
        except Fault as fault:
            cost, given_up = fault.cost_usd or 0.0, self._machine.failures >= MACHINE_TRIES
            transient = isinstance(fault, TransientFault)
            if transient and given_up and start.purpose == "edit" and (control := await self._control(job)):
                reason = f"{fault} It did so each time, and the best code does not."
                result = Measurement(failure="crash", reason=reason, cost_usd=cost + control.cost_usd)
            else:
                self.record(ev.EvaluationFinished(evaluation=job.evaluation, result=None, cost_usd=cost))
                if not isinstance(fault, TransientFault) or given_up:
                    raise
                self.record(self._machine.wait_out(fault))
                return
        self._machine.succeeded()
        self.record(ev.EvaluationFinished(evaluation=job.evaluation, result=result, cost_usd=result.cost_usd))
        if result.failure and not baseline:
            raise baseline_failure(result)

    async def _control(self, job: Job) -> Measurement | None:
        """The best code's run in the same slot, to tell an edit that always says "try again" from a bad machine."""
        with suppress(TransientFault):
            control = replace(job, tree=self.state.best_tree, log=job.log.with_suffix(".control.log"))
            return await self._lab.runner.evaluate(control, lambda _: None)
        return None

    def _read_inbox(self) -> None:
        self._inbox.deliver(self.state.notes, self.record)
        if self._inbox.take_stop():
            self.wind_down("stopped", "you asked it to stop")

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(asyncio.create_task(work))

    async def _wait(self) -> None:
        if not self._tasks:
            await asyncio.sleep(POLL_SECONDS)
            return
        done, _ = await asyncio.wait(self._tasks, timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            self._tasks.remove(task)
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
