"""Turning the planner's actions into the events that start their work."""

import random

from autoresearch.engine.actions import Ask, Evaluate, Open
from autoresearch.model.events import CallStarted, EvaluationStarted, IterationStarted
from autoresearch.model.state import RunState


def iteration_start(action: Open, state: RunState) -> IterationStarted:
    rung = state.rung(action.step, action.source)
    return IterationStarted(
        iteration=len(state.iterations),
        source=action.source,
        step=action.step,
        model=rung.model,
        effort=rung.effort,
        parent=state.best_number,
        new_strategy=action.new_strategy,
    )


def call_start(ask: Ask, state: RunState) -> CallStarted:
    return CallStarted(
        call=len(state.calls),
        role=ask.role,
        iteration=ask.iteration.number,
        step=ask.step,
        model=ask.rung.model,
        effort=ask.rung.effort,
        reserved_usd=ask.grant.reserved_usd,
        max_cost_usd=ask.grant.max_cost_usd,
    )


def evaluation_start(action: Evaluate, state: RunState, slots: int) -> EvaluationStarted:
    number, iteration = len(state.evaluations), action.iteration
    parent = iteration.parent if iteration else state.best if action.purpose == "combine" else None
    return EvaluationStarted(
        evaluation=number,
        purpose=action.purpose,
        iteration=iteration.number if iteration else None,
        tree=action.candidate.tree,
        edits=action.candidate.edits,
        parent=parent.start.evaluation if parent else None,
        switched=action.candidate.switched,
        seed=random.Random(f"{state.start.seed} {number}").randrange(2**31),
        slot=min(set(range(slots)) - {each.start.slot for each in state.running.values()}),
    )
