"""`report --format json`. Its names are public: add to them, and never rename one."""

from typing import Any

from autoresearch.journal.events import CallFinished, CallStarted, Judged
from autoresearch.journal.state import Evaluation, Iteration, RunState
from autoresearch.reports.headline import ImportedRun, best_iteration, cautions, headline
from autoresearch.reports.side_values import changes
from autoresearch.reports.tables import slot_seconds


def summary(state: RunState) -> dict[str, Any]:
    task, best, imported = state.config.task, state.best, isinstance(state, ImportedRun)
    return {
        "name": state.name,
        "status": state.status,
        "reason": state.reason,
        "metric": task.metric,
        "unit": state.unit,
        "goal": task.goal,
        "headline": str(headline(state)),
        "cautions": cautions(state),
        "baseline": state.baseline and state.baseline.value,
        "best": best and {"iteration": best_iteration(state), "value": best.value, "edits": list(best.start.edits)},
        "final": state.final and state.final.model_dump(exclude={"changes"}),
        "changes": [each.model_dump() for each in changes(state)],
        "changed_inputs": list(state.changed_inputs),
        "noise": state.noise,
        "sandbox": None if imported else state.sandbox,
        "self_reported": task.is_self_reported,
        "group": state.start.group,
        "cost_usd": None if state.cost_unknown and not state.cost_usd else round(state.cost_usd, 10),
        "cost_unknown": state.cost_unknown,
        "seconds": None if imported else round(state.seconds, 3),
        "evaluations": state.spent_evaluations,
        "slot_seconds": None if imported else {use: round(each, 3) for use, each in slot_seconds(state).items()},
        "trials": [_trial(each) for each in state.trials],
        "iterations": [_iteration(state, each, each.verdict) for each in state.iterations if each.verdict],
        "calls": [_call(call.start, call.end) for call in state.calls if call.end],
        "changes_of_mind": [
            change.model_dump(mode="json", include={"restored", "dropped", "reason"})
            for change in state.bests
            if change.reason
        ],
        "notes": [note.text for note in state.notes],
    }


def _iteration(state: RunState, iteration: Iteration, verdict: Judged) -> dict[str, Any]:
    start, effect, result = iteration.start, state.effects.get(iteration.number), iteration.result
    return {
        "iteration": start.iteration,
        "step": start.step,
        "model": start.model,
        "effort": start.effort,
        "outcome": verdict.outcome,
        "value": verdict.value,
        "streak": verdict.streak,
        "cost_usd": None if isinstance(state, ImportedRun) else iteration.cost_usd,
        "source": start.source,
        "reason": verdict.reason,
        "move": verdict.move,
        "effect": effect and effect.model_dump(),
        "metrics": result.metrics | result.tracked_values if result else {},
        "edits": list(iteration.last_run.start.edits) if iteration.last_run else [],
        "data_bytes": iteration.data_bytes,
        "explanation": iteration.explanation,
        "analyses": iteration.analyses,
    }


def _trial(trial: Evaluation) -> dict[str, Any]:
    failure = trial.result.failure if trial.result else None
    return {
        **trial.start.model_dump(include={"evaluation", "call", "budget"}),
        "value": trial.value,
        "failure": failure,
    }


def _call(start: CallStarted, end: CallFinished) -> dict[str, Any]:
    return {
        **start.model_dump(include={"role", "iteration", "step", "model", "effort"}),
        **end.model_dump(
            include={"ending", "seconds", "cost_usd", "answered_by", "tools", "input_tokens", "output_tokens"}
        ),
        "waited_seconds": end.waited_seconds,
    }
