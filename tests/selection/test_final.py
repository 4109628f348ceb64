import numpy as np
import pytest

from autoresearch.config.schema import Task
from autoresearch.journal.records import Curve, Effect, Measurement
from autoresearch.selection.final import Conditions, Pair, summarize, summarize_unchanged, widen
from benchmarks import final_interval as worlds

SCORE = Task(run="x", edit="x", metric="score", goal="maximize")
SECONDS = Task(run="x", edit="x", metric="seconds", goal="minimize")


def run(value, **more):
    return Measurement(value=value, failure="crash" if value is None else None, **more)


def final(baseline, result, task=SCORE, **conditions):
    pairs = [Pair(run(before), run(after)) for before, after in zip(baseline, result, strict=True)]
    return summarize(task, pairs, Conditions(**conditions))


def test_the_result_and_the_gain_each_have_an_interval():
    found = final([1, -1, 0], [10, 9, 11])
    assert (found.value, found.runs, found.baseline, found.established) == (10, 3, 0, True)
    assert (found.low, found.high) == pytest.approx((10 - 2.4841, 10 + 2.4841), abs=1e-4)
    # Welch's interval at half of the error rate: 4 degrees of freedom, and a t of 3.4954.
    assert (found.gain.low, found.gain.value, found.gain.high) == pytest.approx((7.146, 10, 12.854), abs=1e-3)
    assert found.ratio is None


def test_only_a_move_towards_the_goal_is_a_gain():
    found = final([1, 1.1, 0.9], [20, 21, 22], SECONDS)
    assert (found.established, found.gain.value) == (False, pytest.approx(-20))
    assert "did not beat the baseline" in found.note


def test_timings_are_compared_as_ratios_under_any_load():
    load = np.array([1, 2, 1.2, 3, 1, 2.5])
    found = final(load * [1, 1.01, 0.99, 1, 1.01, 0.99], 0.8 * load, SECONDS)
    assert found.established and found.ratio.value == pytest.approx(1.25, abs=0.002)
    assert found.gain.low < found.baseline - found.value < found.gain.high


def test_a_steady_drift_is_no_gain_for_the_tree_that_runs_second():
    assert not final([0, 2.01, 4, 6.02], [1, 3, 5.01, 7]).established


def test_a_pair_that_straddles_a_jump_is_left_out():
    found = final([0, 0.3, 20.1, 19.8, 20], [5.1, 25, 24.9, 25.2, 25])
    assert (found.established, found.runs, found.gain.value) == (True, 4, pytest.approx(5.075))
    assert "jumped in the middle of 1 pair" in found.note


def test_a_far_noisier_baseline_is_allowed_for():
    assert not final([-3, 0, -6], [1, 1.001, 0.999]).established


def test_an_exact_gain_is_established():
    found = final([0.09] * 3, [0.1] * 3)
    assert (found.low, found.high, found.gain.low, found.established) == (0.1, 0.1, found.gain.high, True)
    assert "exact" in found.note


def test_an_exact_gain_on_seeds_that_cannot_be_varied_is_not():
    found = final([1] * 3, [5] * 3, seeds_stuck=True)
    assert (found.low, found.gain, found.established) == (None, None, False)
    assert "seed luck was not measured" in found.note


def test_a_result_that_ignores_the_seed_must_beat_the_luckiest_draw():
    baseline = np.random.default_rng(0).normal(size=30).tolist()
    assert not final(baseline, [2] * 30, proposals=20).established
    assert final(baseline, [6] * 30, proposals=20).established


def test_a_result_at_its_ceiling_shows_by_its_curve_that_the_seed_reaches_it():
    baseline = np.random.default_rng(0).normal(size=30).tolist()
    curves = (Curve(name="score", points=((0, start), (1, 2)), count=2) for start in baseline)
    pairs = [Pair(run(before), run(2, curve=curve)) for before, curve in zip(baseline, curves, strict=True)]
    assert summarize(SCORE, pairs, Conditions(proposals=20)).established


def test_chance_ties_in_a_coarse_metric_are_not_exact():
    found = final([3, 4, 4], [4, 5, 5])
    assert found.gain.low < 1 < found.gain.high and not found.established


def test_the_test_split_decides_where_there_is_one():
    pairs = [Pair(run(0, test=a), run(10 + b, test=b)) for a, b in ((1.0, 1.1), (1.1, 0.9), (1.05, 1.0))]
    found = summarize(SCORE, pairs, Conditions())
    assert (found.test, found.baseline_test, found.established) == (1.0, 1.05, False)
    assert found.test_low < 1 < found.test_high


def test_an_unchanged_result_shows_no_gain():
    found = summarize_unchanged([run(10), run(10.1), run(10.2)])
    assert (found.baseline, found.gain, found.established) == (found.value, None, False)


@pytest.mark.parametrize(("bad", "flaw"), [(None, "1 of 30 final runs failed"), (20, "1 of 30 final runs diverged")])
def test_one_bad_run_of_the_result_spoils_the_gain(bad, flaw):
    noise = np.random.default_rng(0).normal(size=(2, 30))
    result = (100 + noise[1]).tolist()
    result[7] = bad
    found = final(noise[0].tolist(), result)
    assert (found.flaw, found.established) == (flaw, False) and found.gain.low > 0


def test_one_slow_timing_is_no_divergence():
    noise = np.random.default_rng(0).normal(1, 0.005, size=(2, 30))
    noise[1, 7] = 2.5
    assert final(noise[0].tolist(), (0.5 * noise[1]).tolist(), SECONDS).established


def test_with_no_whole_pair_there_is_no_measurement():
    assert final([1, None], [None, 2]) is None


@pytest.mark.parametrize("kind", worlds.WORLDS)
def test_no_world_makes_false_claims_common(kind):
    """The benchmark has the rates. This catches a test that has stopped working."""
    states = [worlds.finish(kind, 0, seed)[0] for seed in range(25)]
    assert sum(bool(state.final and state.final.established) for state in states) <= 2


@pytest.mark.parametrize("keep", ["evidence", "greedy"])
def test_a_gain_of_five_deviations_is_established_on_alternating_runs(keep):
    states = [worlds.finish(worlds.Normal, 5, seed, **{"search.keep": keep})[0] for seed in range(20)]
    assert sum(state.final.established for state in states) >= 19
    for state in states:
        finals = [each for each in state.measured if each.start.purpose.startswith("final")]
        assert [each.start.purpose for each in finals] == ["final_baseline", "final"] * (len(finals) // 2)
        if state.final.runs == len(finals) // 2:
            assert state.final.baseline == pytest.approx(np.mean([each.value for each in finals[::2]]))


@pytest.mark.parametrize(("settings", "pairs"), [({"limits.iterations": 200}, 10), ({"search.final_runs": 4}, 4)])
def test_final_runs_take_a_tenth_of_a_long_run_unless_their_number_is_set(settings, pairs):
    assert worlds.finish(worlds.Normal, 50, 0, **settings)[0].final.runs == pairs


def test_effects_are_widened_when_the_result_is_far_noisier_than_the_search_knew():
    effects = {0: Effect(mean=20, sd=0.2), 1: Effect(mean=640, sd=0.2)}
    widened = widen(effects, 0.01, [Measurement(value=value) for value in (700, 750, 800)])
    assert [(each.mean, round(each.sd)) for each in widened.values()] == [(20, 2), (640, 50)]
    assert widen(effects, 30, [Measurement(value=value) for value in (700, 750, 800)]) == effects
