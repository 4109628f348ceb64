from collections.abc import Sequence
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoresearch.config.schema import LadderPolicy
from autoresearch.journal.records import Position
from autoresearch.loop.ladder import Move, Turn, advance, next_turn
from support.traces import BASELINE, TRACES

POLICIES = get_args(LadderPolicy)
GAINS = st.lists(st.sampled_from([0, 0, 0, 0, 1, 3, 10, 100]), max_size=60)
seeded = settings(derandomize=True, max_examples=60, deadline=None)


class Played:
    """A run with `ahead` more proposals in flight than a serial one. A gain of 0 is not kept."""

    def __init__(self, policy: LadderPolicy, gains: Sequence[float], top=2, noise=None, patience=3, ahead=0, step=0):
        self.position, self.turns = Position(step=step), []
        self.steps: list[int] = []
        self.new_strategy: list[bool] = []
        self.moves: list[Move] = []
        for gain in gains:
            while len(self.steps) < min(len(gains), len(self.turns) + 1 + ahead):
                step, new_strategy = next_turn(policy, top, self.position, len(self.steps))
                self.steps.append(step)
                self.new_strategy.append(new_strategy)
            self.turns.append(Turn(self.steps[len(self.turns)], gain > 0, gain))
            self.moves.append(advance(policy, patience, top, self.position, self.turns, noise))
            self.position = self.moves[-1].position

    @property
    def postmortems(self) -> list[int]:
        return [index for index, move in enumerate(self.moves) if move.postmortem]


def gains_of(run: str, scale: float = 1.0, shift: float = 0.0) -> list[float]:
    """A negative scale is a metric to minimize."""
    sign = 1 if scale > 0 else -1
    best, gains = sign * (BASELINE * scale + shift), []
    for row in TRACES[run]:
        score = best if row.value is None else sign * (row.value * scale + shift)
        gains.append(max(0.0, score - best))
        best = max(best, score)
    return gains


@pytest.mark.parametrize(
    ("run", "policy", "top"), [("run07", "bidirectional", 3), ("run09", "ratchet", 2), ("run13", "ratchet", 2)]
)
def test_a_published_run_gives_its_steps_and_streaks(run, policy, top):
    played, rows = Played(policy, gains_of(run), top), TRACES[run]
    assert len(rows) == 20
    assert [turn.kept for turn in played.turns] == [row.outcome == "keep" for row in rows]
    assert played.steps == [row.step for row in rows]
    assert all(row.streak in (None, move.streak) for row, move in zip(rows, played.moves, strict=True))


def test_a_postmortem_comes_each_time_patience_runs_out():
    assert Played("ratchet", gains_of("run13")).postmortems == []
    assert Played("ratchet", gains_of("run09")).postmortems == [3, 12]
    assert Played("ratchet", [0] * 13).postmortems == [2, 5, 8, 11]
    assert Played("fixed", [0] * 7, top=0).postmortems == [2, 5]


def test_reset_goes_up_on_each_failure_and_to_the_bottom_on_a_keep():
    assert Played("reset", [0, 0, 0, 0, 1, 0, 1, 1], top=3).steps == [0, 1, 2, 3, 3, 0, 1, 0]


def test_fixed_uses_only_the_first_rung():
    assert set(Played("fixed", [0] * 10, step=2).steps) == {0}


@pytest.mark.parametrize("noise", [None, 0.0, 0.003])
def test_progress_leaves_the_crumbs_of_run_13_by_iteration_5(noise):
    played = Played("progress", gains_of("run13"), noise=noise)
    assert played.steps[:5] == [0, 0, 0, 0, 1]
    assert played.moves[3].reason == "the last 3 proposals gained at only 15% of the run's average pace"
    assert played.moves[3].postmortem


@pytest.mark.parametrize("noise", [None, 0.0, 1.0])
@pytest.mark.parametrize("gains", [[5] * 2000, [0, 0, 10] * 50, [60] + [10] * 50, [5 * 0.95**n for n in range(30)]])
def test_progress_never_leaves_a_cheap_rung_that_makes_large_gains(gains, noise):
    assert set(Played("progress", gains, noise=noise).steps) == {0}


def test_progress_leaves_a_rung_whose_keeps_are_only_noise():
    played = Played("progress", [0.2] * 4, noise=1.0)
    assert played.steps == [0, 0, 0, 1]
    assert "within the noise" in played.moves[2].reason


def test_a_new_rung_is_judged_only_by_its_own_turns():
    assert Played("progress", [100, 1, 1, 1, 1, 1, 1, 1]).steps == [0, 0, 0, 0, 1, 1, 1, 2]


@pytest.mark.parametrize("run", TRACES)
@pytest.mark.parametrize("noise", [0.0, 0.003])
@pytest.mark.parametrize(("scale", "shift"), [(100, 0), (1e-9, 0), (1, -500), (-1, 1), (-3e6, 42)])
def test_progress_is_the_same_in_any_units(run, noise, scale, shift):
    converted = Played("progress", gains_of(run, scale, shift), noise=noise * abs(scale))
    assert converted.moves == Played("progress", gains_of(run), noise=noise).moves


def test_the_opus_rows_of_run_9_never_make_progress_back_off():
    gains = gains_of("run09")
    for played in Played("progress", gains, noise=0.003), Played("progress", gains[13:] * 5, noise=0.003, step=2):
        assert set(played.steps[13:]) == {2}
        assert not any(played.new_strategy)


def test_a_plateau_asks_for_a_new_strategy_and_moves_to_cheaper_rungs():
    played = Played("progress", [0] * 24)
    assert played.steps == [0, 0, 0, 1, 1, 1, *[2] * 6, 1, 1, 1, 2, 0, 0, 0, 2, 0, 0, 0, 2]
    assert played.new_strategy == [False] * 12 + [True] * 12
    assert played.postmortems == [2, 5, 11]
    assert "new strategy" in played.moves[11].reason


@pytest.mark.parametrize("ahead", [0, 1, 3, 8])
@pytest.mark.parametrize("top", [1, 2, 9])
def test_a_lasting_plateau_gives_the_top_rung_some_turns_but_at_most_a_third(top, ahead):
    played = Played("progress", [0] * 150, top, ahead=ahead, step=top)
    steps = played.steps[played.new_strategy.index(True) :]
    shortest = 9 if ahead else 1  # proposals in flight may have used up part of the first round
    assert all(3 * steps[:count].count(top) <= count for count in range(shortest, len(steps)))
    assert top in steps[-4:]
    assert len(played.postmortems) == played.steps.count(top) // 6


def test_any_keep_on_any_rung_ends_a_plateau():
    played = Played("progress", [0] * 7 + [1e-9] + [0] * 7, noise=1.0, step=2)
    assert played.steps == [2] * 6 + [1, 1] + [2] * 6 + [1]
    assert played.moves[7].reason == "a keep ended the plateau"


def test_a_single_rung_is_asked_for_a_new_strategy_on_a_plateau():
    played = Played("progress", [0] * 13 + [1, 0], top=0)
    assert set(played.steps) == {0}
    assert played.new_strategy == [False] * 6 + [True] * 8 + [False]
    assert played.postmortems == [5, 11]
    assert "cheaper" not in played.moves[5].reason


@pytest.mark.parametrize("policy", ["reset", "bidirectional", "ratchet", "progress"])
@pytest.mark.parametrize("kept", [True, False])
def test_a_result_from_a_rung_that_was_left_is_ignored(policy, kept):
    position = Position(step=1, streak=2)
    assert advance(policy, 3, 2, position, [Turn(0, kept, float(kept))], None) == Move(position, 2)


@seeded
@given(st.sampled_from(POLICIES), GAINS, st.integers(0, 3), st.integers(1, 4), st.integers(0, 4))
def test_each_move_stays_on_the_ladder_and_has_a_reason(policy, gains, top, patience, ahead):
    played = Played(policy, gains, top, patience=patience, ahead=ahead)
    assert all(0 <= step <= top for step in played.steps)
    before = Position()
    for move in played.moves:
        moved = (move.position.step, move.position.backed_off) != (before.step, before.backed_off)
        assert bool(move.reason) == moved
        before = move.position


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("top", [0, 1, 2, 4])
def test_a_plateau_resumes_under_any_ladder(policy, top):
    played = Played("progress", [0] * 14)
    step, new_strategy = next_turn(policy, top, played.position, 14)
    move = advance(policy, 3, top, played.position, [*played.turns, Turn(step, False, 0.0)], None)
    assert max(step, move.position.step) <= top
    assert new_strategy == (policy == "progress" and top <= 2)
    assert move.position.step == (0 if policy == "fixed" else min(3, top))


def test_a_ratchet_stuck_on_its_top_rung_backs_off_when_resumed_as_progress():
    played = Played("ratchet", [0] * 20)
    move = advance("progress", 3, 2, played.position, [*played.turns, Turn(2, False, 0.0)], None)
    assert next_turn("progress", 2, move.position, 21) == (1, True)
