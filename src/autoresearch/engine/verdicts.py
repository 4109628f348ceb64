"""Turning the rules' answers into the events that record them."""

from autoresearch.engine.actions import Judge
from autoresearch.engine.findings import Findings
from autoresearch.model.config import TUNER
from autoresearch.model.events import BestChanged, Judged
from autoresearch.model.records import Role
from autoresearch.model.state import Evaluation, RunState
from autoresearch.rules.ladder import Move, Turn, advance


def verdict(action: Judge, state: RunState, findings: Findings) -> Judged:
    iteration, config, rule = action.iteration, state.config, findings.rule
    outcome = action.outcome or ("keep" if findings.helps(iteration.number) else "discard")
    value = iteration.result.value if iteration.result and not action.outcome else None
    effect = None if value is None else rule.effect(iteration.number)
    gain = 0.0
    if outcome == "keep" and value is not None and state.best and state.best.value is not None:
        gain = max(0.0, effect.mean if effect else config.task.sign * (value - state.best.value))

    move = Move(state.position, state.position.streak, None, postmortem=False)
    analyses: list[Role] = []
    if iteration.start.source == "ladder" and config.rungs != (TUNER,):  # the tuner alone has nowhere to climb
        turns = [*findings.turns, Turn(iteration.start.step, outcome == "keep", gain)]
        ladder = config.ladder
        move = advance(ladder.policy, ladder.patience, len(config.rungs) - 1, state.position, turns, rule.noise)
        if config.search.backtrack and outcome == "discard" and state.rung(iteration.start.step) != TUNER:
            analyses.append("backtrack")
        if config.search.postmortem and move.postmortem and state.rung(move.position.step) != TUNER:
            analyses.append("postmortem")
    return Judged(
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


def new_best(best: Evaluation, state: RunState) -> BestChanged:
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
        sentences.append(f"Dropped {_edits(dropped)}: the code now looks better without it.")
    return BestChanged(
        evaluation=best.start.evaluation, restored=tuple(restored), dropped=tuple(dropped), reason=" ".join(sentences)
    )


def _edits(numbers: list[int]) -> str:
    return f"the work of iteration{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
