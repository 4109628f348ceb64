"""Which rung makes the next proposal."""

from collections.abc import Sequence
from dataclasses import dataclass

from autoresearch.config.schema import LadderPolicy
from autoresearch.journal.records import Position
from autoresearch.journal.state import Turn

PAYING_SHARE = 0.25  # a rung pays while it gains more for each turn than this share of the run's average
PLATEAU = 6  # top-rung proposals with no keep
ROUND = 4  # on a plateau, the top rung has the last of this many turns


@dataclass(frozen=True)
class Move:
    position: Position
    streak: int  # after the outcome, before a climb clears it
    reason: str | None = None
    postmortem: bool = False


def advance(
    policy: LadderPolicy, patience: int, top: int, position: Position, turns: Sequence[Turn], noise: float | None
) -> Move:
    """Where the last of `turns` leaves the ladder. They are all the ladder's turns, in the order judged."""
    position = _on_this_ladder(policy, top, position)
    turn, step = turns[-1], position.step
    if min(turn.step, top) != step and position.backed_off is None:
        return Move(position, position.streak)  # it was in flight when the ladder moved

    streak = 0 if turn.kept else position.streak + 1
    stay = position.model_copy(update={"streak": streak})
    out_of_patience = streak > 0 and streak % patience == 0

    def go(to: int, reason: str, *, postmortem: bool = False) -> Move:
        return Move(Position(step=to, since=len(turns)), streak, reason, postmortem)

    match policy:
        case "reset" if turn.kept and step > 0:
            return go(0, "a keep sends the ladder back to its first rung")
        case "bidirectional" if turn.kept and step > 0:
            return go(step - 1, "a keep moves the ladder down a rung")
        case "reset" | "bidirectional" if not turn.kept and step < top:
            return go(step + 1, "a proposal that is not kept moves the ladder up a rung", postmortem=out_of_patience)
        case "ratchet" | "progress" if streak >= patience and step < top:
            return go(step + 1, f"no keep in {_last(streak)}", postmortem=True)
        case "progress" if step < top:
            reason = _stopped_paying(patience, position, turns, noise)
            return go(step + 1, reason, postmortem=True) if reason else Move(stay, streak)
        case "progress":
            return _on_the_top_rung(stay, turns)
    return Move(stay, streak, postmortem=out_of_patience)


def next_turn(policy: LadderPolicy, top: int, position: Position, started: int) -> tuple[int, bool]:
    """The next proposal's step, and whether to ask it for a new strategy. `started` counts the ladder's proposals."""
    position = _on_this_ladder(policy, top, position)
    if position.backed_off is None:
        return position.step, False
    rounds, place = divmod(started - position.backed_off, ROUND)
    return (top if place == ROUND - 1 else max(0, top - 1 - rounds)), True  # a rung cheaper with each round


def _on_this_ladder(policy: LadderPolicy, top: int, position: Position) -> Position:
    """A resumed run may have other rungs, or another policy, than those that led to its position."""
    step = 0 if policy == "fixed" else min(position.step, top)
    backed_off = position.backed_off if policy == "progress" and step == top else None
    return position.model_copy(update={"step": step, "backed_off": backed_off})


def _stopped_paying(patience: int, position: Position, turns: Sequence[Turn], noise: float | None) -> str | None:
    """Why the rung's latest keeps are too small to stay for, if they are."""
    recent = [turn.gain for turn in turns[position.since :] if turn.step == position.step][-patience:]
    if len(recent) < patience:
        return None
    gained = sum(recent)
    if gained <= (noise or 0.0):
        return f"the gain from {_last(patience)} is within the noise"
    # The average, not the total: against a total, even steady gains would come to look small.
    share = (gained / patience) / (sum(turn.gain for turn in turns) / len(turns))
    if share < PAYING_SHARE:
        return f"{_last(patience)} gained at only {share:.0%} of the run's average pace"
    return None


def _on_the_top_rung(position: Position, turns: Sequence[Turn]) -> Move:
    """Any keep counts here, since there is no stronger rung to leave for."""
    turn, top, streak = turns[-1], position.step, position.streak
    if position.backed_off is None:
        if streak < PLATEAU:
            return Move(position, streak)
        reason = f"no keep in {_last(streak)}: asking for a new strategy"
        if top > 0:
            reason += ", and giving most turns to cheaper rungs until the next keep"
        return Move(position.model_copy(update={"backed_off": len(turns)}), streak, reason, postmortem=True)
    if turn.kept:
        return Move(position.model_copy(update={"backed_off": None}), streak, "a keep ended the plateau")
    on_top = sum(each.step >= top for each in turns[position.backed_off :])
    return Move(position, streak, postmortem=turn.step >= top and on_top % PLATEAU == 0)


def _last(count: int) -> str:
    return "the last proposal" if count == 1 else f"the last {count} proposals"
