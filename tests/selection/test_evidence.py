import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoresearch.selection import evidence
from autoresearch.selection.effects import LIVE, EffectEstimates
from autoresearch.selection.evidence import EvidenceRule
from autoresearch.selection.keep_rule import GreedyRule, Trial
from autoresearch.selection.selection import Selection
from benchmarks import keep_worlds as worlds
from benchmarks.keep_rules import true_gain
from benchmarks.simulation import EditSets, search
from support.trials import Trials

pytestmark = pytest.mark.filterwarnings("error")  # NumPy only warns of an overflow or a nan

RULES = ("evidence", "greedy")
scores = st.floats(allow_nan=False, allow_infinity=False)


def noisy(*baseline):
    return Trials(EvidenceRule(0), *baseline or (0, 1))


@settings(derandomize=True, deadline=None, max_examples=100)
@given(baseline=st.integers(-3, 3), results=st.lists(st.none() | st.integers(-5, 5) | st.floats(-9, 9), max_size=30))
def test_with_a_deterministic_metric_it_is_exactly_greedy(baseline, results):
    greedy, evidence = Trials(GreedyRule(), baseline), Trials(EvidenceRule(0), baseline, baseline)
    for edit, score in enumerate(results):
        assert not evidence.mixed(edit)
        greedy.run(score, edit)
        evidence.run(score, edit)
        assert (evidence.best, evidence.rule.helps(edit)) == (greedy.best, greedy.rule.helps(edit))
        assert evidence.combined(last=True) is None
    assert evidence.rule.noise == 0


@settings(derandomize=True, deadline=None, max_examples=60)
@given(baseline=st.tuples(*[st.floats(-1e9, 1e9, width=32)] * 2), results=st.lists(st.none() | scores, max_size=12))
def test_any_scores_leave_a_best_that_ran_and_finite_beliefs(baseline, results):
    trials = noisy(*baseline)
    for edit, score in enumerate(results):
        trials.run(score, edit, trials.mixed(edit))
        assert [*baseline, *results][trials.rule.best] is not None
        assert math.isfinite(trials.rule.noise)
        if effect := trials.rule.effect(edit):
            assert math.isfinite(effect.mean + effect.sd)


def test_rounding_is_not_noise():
    trials = noisy(0.1 + 0.2, 0.3)
    trials.run(0.5, new=0)
    assert trials.rule.noise == 0
    assert (trials.rule.effect(0).mean, trials.rule.effect(0).sd) == pytest.approx((0.2, 0))


def test_noise_that_shows_late_is_applied_to_all_that_came_before():
    trials = noisy(5, 5)
    trials.run(5.1, new=0)
    assert (trials.best, trials.rule.noise) == ({0}, 0)
    trials.run(9, parent=0)
    assert (trials.best, trials.rule.noise > 0) == (set(), True)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (0.003, 0.91), (1, -1e5)])
def test_scale_and_shift_change_no_decision(scale, shift):
    class Rescaled(worlds.Plain):
        def measure(self, edits, noise):
            return super().measure(edits, noise) * scale + shift

    plain, rescaled = (search(kind(1, 1, 70), "evidence", 1, 70) for kind in (worlds.Plain, Rescaled))
    assert plain.best_number == rescaled.best_number
    assert [each.start.edits for each in plain.measured] == [each.start.edits for each in rescaled.measured]
    assert rescaled.noise == pytest.approx(plain.noise * scale)


def test_a_replay_with_no_mixing_gives_the_same_beliefs():
    state = search(worlds.Brittle(1, 2, 160), "evidence", 2, 150, jobs=4)
    replayed = Selection(state, EditSets(worlds.Plain(1, 0, 1)))
    assert (replayed.best, replayed.rule.noise) == (state.best, state.noise)
    assert all(replayed.rule.effect(edit) == state.effects[edit] for edit in state.best.start.edits)


def test_a_lucky_keep_is_dropped_and_an_unlucky_discard_comes_back():
    trials, luck = noisy(), random.Random(0)
    trials.run(2, new=0)
    trials.run(1, new=1)
    assert trials.best == {0}
    for edit in range(2, 40):  # in truth edit 0 costs 2 and edit 1 gains 2; the others do nothing
        switched = trials.mixed(edit)
        on = trials.best ^ switched
        trials.run(2 * (1 in on) - 2 * (0 in on) + luck.gauss(0, 1), edit, switched)
    assert trials.best & {0, 1} == {1}
    assert trials.rule.effect(0).mean < 0 < trials.rule.effect(1).mean


def test_in_a_serial_run_a_keep_becomes_the_best_and_a_discard_does_not():
    state = search(worlds.Plain(1, 3, 200), "evidence", 3, 200)
    bests = {change.evaluation for change in state.bests if change.at == state.evaluations[change.evaluation].end.at}
    for each in state.judged:
        assert (each.verdict.outcome == "keep") == (each.evaluations[-1].start.evaluation in bests)


@pytest.mark.parametrize(("kind", "win"), [(worlds.Plain, 1), (worlds.Rewrite, 1), (worlds.Coarse, 0.5)])
def test_it_learns_the_noise(kind, win):
    assert sum(0.6 < search(kind(win, seed, 60), "evidence", seed, 60).noise < 1.6 for seed in range(10)) >= 9


def test_edits_that_all_do_much_are_not_taken_for_noise():
    assert sum(search(worlds.Bold(20, seed, 60), "evidence", seed, 60).noise < 4 for seed in range(10)) >= 9


def test_small_gains_still_count_after_a_great_speed_up():
    trials = noisy(-10, -10.3)
    for edit, seconds in enumerate([100e-6, 120e-6, 90e-6, 140e-6, 60e-6]):
        trials.run(-seconds, edit)
    assert trials.best & {0, 1, 3, 4} == {0, 4}


def raced():
    """Two clear winners that started from the baseline; the best has only edit 0."""
    trials = noisy(0, 0.1)
    trials.run(10, new=0, parent=0)
    trials.run(8, new=1, parent=0)
    return trials


def test_a_parallel_winner_is_kept_and_carried_for_free():
    trials = raced()
    assert (trials.best, trials.rule.helps(1), trials.combined()) == ({0}, True, None)
    assert trials.mixed(2) == {1}
    trials.run(21, new=2, switched={1})
    assert trials.best == {0, 1, 2}


def test_a_last_combination_has_just_the_edits_that_are_believed_to_help():
    trials = raced()
    assert trials.combined(last=True, conflicts={1}) is None
    assert trials.combined(last=True) == {1}
    trials.run(18, switched={1})
    assert trials.best == {0, 1}
    assert trials.combined(last=True) is None
    trials.run(18.1, new=2)
    assert trials.combined(last=True) == {2}  # it is ahead, but not beyond doubt


@pytest.mark.parametrize("score", [None, 2, -1e6])
def test_a_bad_combination_is_not_the_best_and_is_not_offered_again(score):
    trials = raced()
    trials.run(score, switched={1})
    assert (trials.best, trials.combined(last=True)) == ({0}, None)


def test_a_winner_that_adds_nothing_to_the_best_does_not_hold_up_the_search():
    trials = raced()
    level = {0: 10}
    for edit in range(2, 12):
        level[edit] = (-0.3, 1, -2)[edit % 3]
        switched = trials.mixed(edit)
        trials.run(sum(level.get(each, 0) for each in trials.best ^ switched | {edit}), edit, switched)
    assert sum(level.get(each, 0) for each in trials.best) >= 12


def test_a_failed_mix_is_blamed_on_whatever_cannot_run():
    trials = raced()
    trials.run(None, new=2, switched={1})
    trials.run(None, new=2)
    trials.run(9, new=2)  # repaired
    assert 1 in trials.mixed(3)
    trials.run(None, new=3, switched={1})
    trials.run(12, new=3)
    assert trials.rule.helps(3)
    assert not any(1 in trials.mixed(edit) for edit in range(4, 20))


def test_settled_edits_keep_their_effects_and_are_no_longer_switched():
    trials, luck, level = noisy(), random.Random(0), 0
    for edit in range(200):
        effect = -20 if edit % 2 else 20
        trials.run(level + effect + luck.gauss(0, 1), edit)
        level += max(effect, 0)
    assert trials.best == set(range(0, 200, 2))
    assert all(abs(trials.rule.effect(edit).mean) == pytest.approx(20, abs=6) for edit in range(200))
    asked = []
    trials.rule.mix(frozenset({200}), 200, asked.append)
    trials.rule.combine(asked.append, last=True)
    assert 0 < len(asked) <= LIVE

    # A late result, built on a tree from before all of that, is still ranked by its score.
    trials.run(level - 50, new=200, parent=0)
    assert 200 not in trials.best
    trials.run(level + 50, new=201, parent=0)
    assert trials.best == {201}


@pytest.mark.parametrize("win", [1e4, 1e7])
def test_parallel_runs_with_next_to_no_noise_do_as_well_as_greedy(win):
    evidence, greedy = (sum(true_gain(keep, worlds.Plain, win, 120, 16, seed) for seed in range(4)) for keep in RULES)
    assert evidence > 0.95 * greedy


def test_it_beats_greedy_where_gains_are_as_small_as_the_noise():
    evidence, greedy = (sum(true_gain(keep, worlds.Plain, 0.5, 60, 1, seed) for seed in range(25)) for keep in RULES)
    assert evidence > 1.2 * greedy


def test_a_move_of_the_level_late_in_a_run_weighs_only_the_last_trials_again(monkeypatch):
    def play(checkpoint):
        monkeypatch.setattr(evidence, "CHECKPOINT", checkpoint)
        rule, rng, before = EvidenceRule(0), random.Random(0), len(added)
        for number in range(300):
            score = rng.gauss(0, 1) - 40 * (number >= 200) + 25 * (number >= 290)
            if number < 2 or rule.level_in_doubt or number == 295:
                rule.observe(Trial(number, frozenset(), score, control=number > 1))
            else:
                rule.observe(Trial(number, frozenset({number}), score, new=number, parent=0))
        return len(added) - before, (rule.misled, rule.best, rule.noise, [rule.effect(edit) for edit in range(300)])

    added, add = [], EffectEstimates.add
    monkeypatch.setattr(EffectEstimates, "add", lambda *arguments: added.append(add(*arguments)))
    (few, rewound), (many, replayed) = play(32), play(1000)
    assert rewound == replayed
    assert rewound[0].start == 290
    assert few < 400 < 750 < many
