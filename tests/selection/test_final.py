import numpy as np
import pytest

from autoresearch.journal.records import Effect, Measurement
from autoresearch.selection.final import in_doubt, summarize, widen
from benchmarks.final_interval import NOISES, OneGain, finish

CRASH = Measurement(failure="crash")


def runs(*values):
    return [Measurement(value=value) for value in values]


def split_runs(*pairs):
    return [Measurement(value=value, test=test) for value, test in pairs]


def test_the_interval_is_a_t_interval_of_the_fresh_runs():
    final = summarize(1, runs(9, 10, 11), runs(0, 1), "ours", unchanged=False)
    assert (final.value, final.runs, final.baseline, final.established) == (10, 3, 0.5, True)
    assert (final.low, final.high) == pytest.approx((10 - 2.4841, 10 + 2.4841), abs=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_only_a_move_towards_the_goal_is_a_gain(sign):
    better, worse = runs(20 * sign, 21 * sign, 22 * sign), runs(0, 1)
    assert summarize(sign, better, worse, "ours", unchanged=False).established
    final = summarize(-sign, better, worse, "ours", unchanged=False)
    assert not final.established
    assert "did not beat the baseline" in final.note
    assert not in_doubt(-sign, better, worse, "ours")


@pytest.mark.parametrize("baseline", [runs(0), runs(0, 1)])
def test_an_obvious_gain_never_asks_for_another_baseline_run(baseline):
    result = runs(10, 11, 10.5)
    assert not any(in_doubt(1, result[:count], baseline, "ours") for count in range(4))
    assert summarize(1, result, baseline, "ours", unchanged=False).established


def test_more_baseline_runs_settle_a_close_call():
    result = runs(2, 2.5, 3)
    assert in_doubt(1, result, runs(0, 1), "ours")
    assert "not established" in summarize(1, result, runs(0, 1), "ours", unchanged=False).note
    assert not in_doubt(1, result, runs(0, 1, 0.5), "ours")
    assert summarize(1, result, runs(0, 1, 0.5), "ours", unchanged=False).established


@pytest.mark.parametrize(
    ("seeding", "result"), [("fixed", runs(5, 5, 5)), ("fixed", runs(5, 5.001, 5)), ("own", runs(5, 5, 5))]
)
def test_seed_luck_that_was_not_measured_is_not_hidden(seeding, result):
    final = summarize(1, result, runs(1, 1), seeding, unchanged=False)
    assert (final.low, final.high, final.established) == (None, None, False)
    assert "seed luck was not measured" in final.note
    assert not in_doubt(1, result, runs(1, 1), seeding)


def test_a_script_with_its_own_entropy_gets_an_interval():
    final = summarize(1, runs(9, 10, 11), runs(0, 1), "own", unchanged=False)
    assert final.established
    assert final.low < 10 < final.high


@pytest.mark.parametrize("seeding", ["none", "ours"])
def test_identical_values_with_no_hidden_seed_are_exact(seeding):
    final = summarize(1, runs(0.1, 0.1, 0.1), runs(0.09, 0.09), seeding, unchanged=False)
    assert (final.low, final.value, final.high, final.established) == (0.1, 0.1, 0.1, True)
    assert "exact" in final.note


def test_a_chance_tie_does_not_pass_for_an_exact_result():
    final = summarize(1, runs(5, 5, 5), runs(3, 5), "ours", unchanged=False)
    assert final.low < 5 < final.high
    assert not final.established
    assert in_doubt(1, runs(5, 5, 5), runs(4), "ours")


def test_the_test_split_decides_where_there_is_one():
    result, early = split_runs((10, 1.0), (10.1, 1.1), (9.9, 0.9)), runs(0, 0.1)
    assert in_doubt(1, result, early, "ours")
    final = summarize(1, result, [*early, *split_runs((0, 1.05))], "ours", unchanged=False)
    assert (final.test, final.baseline_test, final.established) == (1.0, 1.05, False)
    assert final.test_low < 1 < final.test_high


def test_an_unchanged_result_shows_no_gain():
    final = summarize(1, runs(10, 10.1, 10.2), runs(0, 0.1), "ours", unchanged=True)
    assert (final.baseline, final.established) == (final.value, False)


def test_failed_runs_are_counted_in_the_note_and_not_in_the_figures():
    final = summarize(1, [CRASH, *runs(10), CRASH], [*runs(0, 1), CRASH], "ours", unchanged=False)
    assert (final.value, final.runs, final.low) == (10, 1, None)
    assert "2 of the 3 final runs failed" in final.note
    assert summarize(1, [CRASH], runs(0), "ours", unchanged=False) is None
    assert not in_doubt(1, [CRASH], runs(0), "ours")


@pytest.mark.parametrize("keep", ["evidence", "greedy"])
def test_pure_noise_is_rarely_called_a_gain_and_is_covered(keep):
    worlds = (OneGain(np.random.default_rng(seed), NOISES["normal"], gain=0) for seed in range(400))
    finals = [finish(keep, 0, world, evaluations=8)[0] for world in worlds]
    assert np.mean([final.established for final in finals]) <= 0.05
    assert np.mean([final.low <= 0 <= final.high for final in finals]) >= 0.9


def test_effects_are_widened_when_the_result_is_far_noisier_than_the_search_knew():
    effects = {0: Effect(mean=20, sd=0.2), 1: Effect(mean=640, sd=0.2)}
    widened = widen(effects, 0.01, [Measurement(value=value) for value in (700, 750, 800)])
    assert [(each.mean, round(each.sd)) for each in widened.values()] == [(20, 2), (640, 50)]
    assert widen(effects, 30, [Measurement(value=value) for value in (700, 750, 800)]) == effects
