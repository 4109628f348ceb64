"""When known code runs again, on the simulated clock. An evaluation takes a minute."""

from collections import Counter

import numpy as np
import pytest

from autoresearch.selection.evidence import EvidenceRule
from benchmarks.simulation import MINUTE, result, simulate

TIMING = {"task.goal": "minimize", "task.metric": "seconds"}
SLOW_CALL = 40 * MINUTE


class Timings:
    """Each edit multiplies the time by its factor, and `load` by a factor for each run."""

    def __init__(self, factors, load=lambda run: 1, noise=0.01, seed=0):
        self.factors, self.load, self.noise, self.rng, self.runs = factors, load, noise, np.random.default_rng(seed), 0

    def propose(self, parent, new):
        """The factors are given."""

    def merges(self, edits, edit):
        return True

    def run(self, edits, spec):
        self.runs += 1
        noise = self.noise(edits) if callable(self.noise) else self.noise
        return np.prod([self.factors[edit] for edit in edits]) * self.load(self.runs) * self.rng.lognormal(0, noise)


def search(world, call_seconds=0.0, **settings):
    return simulate(world, 0, {**TIMING, "limits.iterations": len(world.factors), **settings}, call_seconds)


def purposes(state):
    return Counter(each.start.purpose for each in state.measured)


def wandering(seed):
    levels = np.random.default_rng(seed).uniform(1, 2, 1000)
    return lambda run: levels[run // 9]


def test_small_gains_are_told_from_idle_edits_on_a_machine_whose_speed_wanders():
    factors, kept = [0.97, 1.0, 1.03] * 3, Counter()
    for seed in range(4):
        kept.update(factors[edit] for edit in result(search(Timings(factors, wandering(seed), seed=seed), SLOW_CALL)))
    assert (kept[0.97], kept[1.03]) == (12, 0) and kept[1.0] <= 2


def test_retests_use_the_time_of_the_calls():
    state = search(Timings([0.97, 1.0, 1.03] * 4, noise=0.05), SLOW_CALL, **{"search.final_runs": 0})
    assert purposes(state)["retest"] > 300
    assert state.seconds < 1.6 * 12 * (SLOW_CALL + MINUTE)
    assert state.spent_evaluations == 13


def test_a_pair_is_two_runs_in_a_row_that_differ_by_one_edit_and_take_turns_to_go_first():
    state = search(Timings([1.0], noise=0.05), SLOW_CALL, **{"search.final_runs": 0})
    pairs = [[each.start for each in runs] for runs in state.pairs.values()]
    assert all(second.evaluation == first.evaluation + 1 for first, second in pairs)
    assert [(first.edits, second.edits) for first, second in pairs[:2]] == [((), (0,)), ((0,), ())]


@pytest.mark.parametrize(("call", "settings"), [(0, {}), (MINUTE, {}), (SLOW_CALL, {"limits.evaluations": 20})])
def test_where_evaluations_are_scarce_none_is_spent_on_a_steady_machine(call, settings):
    state = search(Timings([0.9, 1.0, 1.2, 0.95, 1.05, 1.0]), call, **settings)
    assert purposes(state)["retest"] == purposes(state)["control"] == 0


def test_with_no_overlap_nothing_runs_during_a_call():
    state = search(Timings([0.97, 1.0, 1.03], noise=0.05), SLOW_CALL, **{"search.overlap": False})
    assert purposes(state)["retest"]
    assert not any(c.start.at < e.end.at and e.start.at < c.end.at for c in state.calls for e in state.measured)


def test_a_slower_machine_is_noticed_and_neither_loses_gains_nor_moves_the_ladder():
    world = Timings([0.95] * 6, load=lambda run: 1 if run <= 2 else 2, noise=0.003)
    state = search(world, **{"ladder.policy": "ratchet"})
    assert result(state) == set(range(6))
    assert state.position.step == 0 and 1 <= purposes(state)["control"] <= 4


@pytest.mark.parametrize("call", [0, SLOW_CALL])
def test_the_rule_starts_weighing_when_an_edit_brings_in_noise(call):
    world = Timings([0.5, 1, 1, 1], noise=lambda edits: 0.02 * (0 in edits))
    world.diff = "+value += random.gauss(0, 1)" if not call else ""
    assert search(world, call).noise == pytest.approx(0.01, rel=0.9)


def test_an_exact_metric_is_not_retested():
    state = search(Timings([0.5, 1, 1.1, 0.9], noise=0), SLOW_CALL)
    assert (result(state), purposes(state)["retest"], state.noise) == ({0, 3}, 0, 0)


@pytest.mark.parametrize(("diff", "least", "most"), [("+print(x)", 0, 8), ("-unused = 1", 11, 30)])
def test_an_edit_that_does_nothing_leaves_the_result_unless_it_removes_code(diff, least, most):
    stayed = 0
    for seed in range(30):
        world = Timings([0.8, 1.0, 0.8], seed=seed)
        world.diff = diff
        edits = result(search(world))
        assert edits >= {0, 2}
        stayed += 1 in edits
    assert least <= stayed <= most


def test_in_parallel_a_last_combination_leaves_time_for_the_final_runs():
    settings = {"search.jobs": 16, "limits.time": 6.5 * MINUTE, "limits.iterations": "none"}
    state = search(Timings([0.9] * 100), **settings)
    assert (purposes(state)["last_combine"], state.final.runs) == (1, 3) and state.seconds <= 6.5 * MINUTE


def test_a_short_time_limit_is_not_spent_on_repeating_the_baseline():
    world = Timings([0.9] * 30)
    assert [purposes(search(world, **{"limits.time": minutes * MINUTE}))["repeat"] for minutes in (25, 200)] == [0, 1]


def test_an_edit_that_only_ran_beside_a_harmful_one_reaches_the_result_without_it(monkeypatch):
    monkeypatch.setattr(EvidenceRule, "mix", lambda rule, edits, new, switch: new == 4 and switch(3))
    state = search(Timings([0.8, 1.1, 1.1, 1.2, 0.7]), **{"limits.evaluations": 20})
    assert state.iterations[4].evaluations[0].start.edits == (0, 3, 4)
    assert state.best.start.edits == (0, 4)
