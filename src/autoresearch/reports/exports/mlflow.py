"""Logs a run's metrics to MLflow. The journal is the real record, so a failure here is only a warning."""

import logging
import os
import re
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from autoresearch.journal import events as ev
from autoresearch.journal.state import RunState
from autoresearch.reports.headline import headline
from autoresearch.text import one_line

if TYPE_CHECKING:
    from mlflow import MlflowClient

EXPERIMENT = "autoresearch"
_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",  # a user who gives a folder as the URI wants the file store
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # We try again ourselves. MLflow's own retries would hold the end of a run for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
}
_STATUS = {"running": "RUNNING", "finished": "FINISHED", "stopped": "FINISHED", "interrupted": "KILLED"}
_BATCH = 900  # MLflow takes 1,000 at most
_PAUSE_SECONDS, _LAST_WAIT_SECONDS = 60, 30


class _Point(NamedTuple):
    key: str
    value: float
    step: int
    at: float


class MlflowLog:
    """A listener. One thread does the sending, so a slow server never holds up the run."""

    def __init__(self, uri: str) -> None:
        for name, value in _DEFAULTS.items():
            os.environ.setdefault(name, value)
        self._uri = uri
        self._unsent: deque[_Point] = deque()
        self._sender = ThreadPoolExecutor(1, "mlflow")
        self._sending: Future[None] | None = None
        self._failed_at: float | None = None
        self._run_id: str | None = None

    def __call__(self, event: ev.Event | ev.Progress, state: RunState) -> None:
        if isinstance(event, ev.Progress):
            return
        self._unsent.extend(_points(event, state))
        if isinstance(event, ev.RunEnded):
            wait([self._start_sending(state)], _LAST_WAIT_SECONDS)
        elif self._unsent or isinstance(event, ev.RunStarted | ev.Resumed):
            pausing = self._failed_at is not None and time.monotonic() < self._failed_at + _PAUSE_SECONDS
            queued = self._sending and not (self._sending.running() or self._sending.done())  # it will take these too
            if not pausing and not queued:
                self._start_sending(state)

    def _start_sending(self, state: RunState) -> Future[None]:
        self._sending = self._sender.submit(self._send, state.start, state.status, str(headline(state)))
        self._sending.add_done_callback(self._check)
        return self._sending

    def _check(self, sending: Future[None]) -> None:
        error = sending.exception()
        if error and self._failed_at is None:
            logging.getLogger(__name__).warning("Cannot log to MLflow; the run goes on. %s", one_line(str(error)))
        self._failed_at = time.monotonic() if error else None

    @cached_property
    def _client(self) -> "MlflowClient":
        from mlflow import MlflowClient

        return MlflowClient(self._uri)

    def _send(self, start: ev.RunStarted, status: str, result: str) -> None:
        from mlflow.entities import Metric

        run_id = self._run_id = self._run_id or self._open(start)
        while batch := [self._unsent[place] for place in range(min(_BATCH, len(self._unsent)))]:
            self._client.log_batch(run_id, [Metric(key, value, int(at * 1000), step) for key, value, step, at in batch])
            for _ in batch:
                self._unsent.popleft()
        self._client.set_tag(run_id, "result", result)
        if status != "running":
            self._client.set_terminated(run_id, _STATUS.get(status, "FAILED"))

    def _open(self, start: ev.RunStarted) -> str:
        """The MLflow run that an earlier process began for this run, or a new one."""
        client, identity = self._client, f"{start.name}@{start.at}"
        experiment = client.get_experiment_by_name(EXPERIMENT)
        experiment_id = experiment.experiment_id if experiment else client.create_experiment(EXPERIMENT)
        if found := client.search_runs([experiment_id], f"tags.autoresearch_run = '{identity}'"):
            client.update_run(found[0].info.run_id, "RUNNING")
            return str(found[0].info.run_id)
        tags = {"autoresearch_run": identity, "group": start.group or ""}
        run_id = str(client.create_run(experiment_id, int(start.at * 1000), tags, start.name).info.run_id)
        for key, value in _parameters(start).items():
            client.log_param(run_id, key, value)
        return run_id


def _parameters(start: ev.RunStarted) -> dict[str, object]:
    """No commands or addresses, since those may hold a token."""
    config = start.config
    return {
        "metric": config.task.metric,
        "goal": config.task.goal,
        "budget": config.task.budget,
        "ladder": config.ladder.policy,
        "rungs": ", ".join(rung.label for rung in config.rungs),
        "keep": config.search.keep,
        "jobs": config.search.jobs,
    }


def _points(event: ev.Event, state: RunState) -> list[_Point]:
    """The step is the iteration's number."""
    metric = re.sub(r"[^\w-]+", "_", state.config.task.metric)[:200]
    step, values = max(0, len(state.iterations) - 1), dict[str, float | None]()
    match event:
        case ev.Resumed():  # a kill may have lost some; a point sent twice is stored once
            verdicts = [each.verdict for each in state.judged if each.verdict]
            return [_Point(metric, each.value, each.iteration, each.at) for each in verdicts if each.value is not None]
        case ev.EvaluationFinished() if state.evaluations[event.evaluation] is state.baseline:
            values = dict.fromkeys(("baseline", "best"), state.evaluations[event.evaluation].value)
        case ev.Judged():
            step = event.iteration
            values = {metric: event.value, "ladder_step": state.iterations[step].start.step, "noise": event.noise}
            values["cost_usd"] = None if state.cost_unknown and not state.cost_usd else state.cost_usd
        case ev.BestChanged():
            values = {"best": state.evaluations[event.evaluation].value}
        case ev.RunEnded() if event.final:
            values = {f"final_{name}": value for name, value in event.final if isinstance(value, int | float)}
            values["final_gain"] = event.final.gain.value if event.final.gain else None
        case _:
            return []
    return [_Point(key, float(value), step, event.at) for key, value in values.items() if value is not None]
