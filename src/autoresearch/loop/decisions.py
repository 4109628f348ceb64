"""From each of the planner's actions to the event that records it."""

from collections.abc import Sequence
from itertools import islice

from autoresearch.journal import events as ev
from autoresearch.journal.records import COMBINATIONS, Role
from autoresearch.journal.state import Evaluation, RunState, Turn
from autoresearch.loop import actions as do
from autoresearch.loop.final_runs import ending
from autoresearch.loop.ladder import Move, advance
from autoresearch.selection.selection import Selection


def event_for(action: do.Action, state: RunState, selection: Selection, free_slots: Sequence[int]) -> ev.Event:
    match action:
        case do.OpenIteration((source, step, rung), new_strategy):
            return ev.IterationStarted(
                iteration=len(state.iterations),
                source=source,
                step=step,
                model=rung.model,
                effort=rung.effort,
                parent=state.best_number,
                new_strategy=new_strategy,
            )
        case do.CallAgent(role, iteration, proposer, reservation):
            return ev.CallStarted(
                call=len(state.calls),
                role=role,
                iteration=iteration.number,
                step=proposer.step,
                model=proposer.rung.model,
                effort=proposer.rung.effort,
                reserved_usd=reservation.reserved_usd,
                max_cost_usd=reservation.max_cost_usd,
            )
        case do.Evaluate():
            return _evaluation_start(action, state, free_slots[0])
        case do.Rebase(iteration, tree):
            return ev.Rebased(iteration=iteration.number, parent=state.best_number, tree=tree)
        case do.Judge():
            return _verdict(action, state, selection)
        case do.SetBest(best):
            return _new_best(best, state)
        case do.EndSearch(reason):
            return ev.SearchEnded(reason=reason)
    return ending(action, state, selection)


def _evaluation_start(action: do.Evaluate, state: RunState, slot: int) -> ev.EvaluationStarted:
    spec, candidate, iteration, pair = action
    parent = iteration.parent if iteration else state.best if spec.purpose in COMBINATIONS else None
    return ev.EvaluationStarted(
        **vars(spec),
        evaluation=len(state.evaluations),
        iteration=iteration.number if iteration else None,
        edits=candidate.edits,
        parent=parent.start.evaluation if parent else None,
        switched=candidate.switched,
        pair=pair,
        slot=slot,
    )


def _verdict(action: do.Judge, state: RunState, selection: Selection) -> ev.Judged:
    iteration, config, rule = action.iteration, state.config, selection.rule
    outcome = action.outcome or ("keep" if selection.helps(iteration.number) else "discard")
    value = iteration.result.value if iteration.result and not action.outcome else None
    effect = None if value is None else rule.effect(iteration.number)
    gain = 0.0
    if outcome == "keep" and value is not None and state.best and state.best.value is not None:
        gain = max(0.0, effect.mean if effect else config.task.sign * (value - state.best.value))

    move = Move(state.position, state.position.streak)
    analyses: list[Role] = []
    if iteration.start.source == "ladder" and state.has_model:  # the tuner alone has nowhere to climb
        turns = [*state.turns, Turn(iteration.start.step, outcome == "keep", gain)]
        ladder, evidence = config.ladder, selection.evidence
        position = state.position.model_copy(update={"streak": _streak(state, selection)})
        noise = evidence.precision if evidence else None
        move = advance(ladder.policy, ladder.patience, len(config.rungs) - 1, position, turns, noise)
        if config.search.backtrack and outcome == "discard" and state.proposer_of(iteration).uses_model:
            analyses.append("backtrack")
        if config.search.postmortem and move.postmortem and state.proposer(move.position.step).uses_model:
            analyses.append("postmortem")
    return ev.Judged(
        iteration=iteration.number,
        outcome=outcome,
        value=value,
        reason=action.reason,
        streak=move.streak,
        gain=gain,
        effect=effect,
        noise=rule.noise,
        position=move.position,
        move=move.reason,
        analyses=tuple(analyses),
    )


def _streak(state: RunState, selection: Selection) -> int:
    """The ladder's misses in a row, back to one that the evidence has since overturned or put down to the machine."""
    evidence, streak = selection.evidence, state.position.streak
    if not evidence:
        return streak
    misses = islice((each for each in reversed(state.judged) if each.start.source == "ladder"), streak)
    for count, each in enumerate(misses):
        if evidence.helps(each.number) or any(run.start.evaluation in evidence.misled for run in each.evaluations):
            return count
    return streak


def _new_best(best: Evaluation, state: RunState) -> ev.BestChanged:
    """The event for a new best, in plain words where it is more than the last edit being kept."""
    before, after = set(state.best.start.edits if state.best else ()), set(best.start.edits)
    outcomes = {edit: verdict.outcome for edit in after - before if (verdict := state.iterations[edit].verdict)}
    once_dropped = {edit for change in state.bests for edit in change.dropped}
    restored = sorted(edit for edit, outcome in outcomes.items() if outcome != "keep" or edit in once_dropped)
    dropped = sorted(before - after)
    sentences = []
    if restored:
        sentences.append(f"Brought back {_edits(restored)}: the code now looks better with it.")
    if dropped:
        sentences.append(f"Dropped {_edits(dropped)}: the evidence does not show that it helps.")
    return ev.BestChanged(
        evaluation=best.start.evaluation, restored=tuple(restored), dropped=tuple(dropped), reason=" ".join(sentences)
    )


def _edits(numbers: list[int]) -> str:
    return f"the work of iteration{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
