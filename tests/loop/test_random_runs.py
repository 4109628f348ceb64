"""Seeded random settings, faults and kills. `RANDOM_RUNS=1000 pytest` tries more."""

import math
import os
import random
from collections import Counter

import pytest

from autoresearch.config.settings import resolve
from autoresearch.journal.file import read_state
from support.simulation import PRICES, TASK, Campaign

SEEDS = range(int(os.environ.get("RANDOM_RUNS", 20)))


def random_config(rng, fixed):
    rungs = [{"backend": "tuner"} if model == "tuner" else model for model in rng.sample([*PRICES], rng.randint(1, 3))]
    choices = {
        "ladder.policy": ["fixed", "reset", "bidirectional", "ratchet", "progress"],
        "ladder.patience": [1, 3],
        "search.keep": ["evidence", "evidence", "greedy"],
        "search.repairs": [0, 1, 2],
        "search.final_runs": [0, 1, 3],
        **{f"search.{key}": [True, False] for key in ("backtrack", "postmortem", "tune", "overlap")},
        "limits.iterations": [0, 3, 12, 12, 20],
        "limits.cost": ["none", "none", 1.0, 3.0],
        "limits.time": ["none", "none", 15, 40],
        "limits.evaluations": ["none", 6, 12],
        "limits.target": ["none", "none", 15],
    }
    return resolve(TASK, fixed, {"ladder.rungs": rungs}, {key: rng.choice(each) for key, each in choices.items()})


def check_end(state, folder):
    assert state.status == "finished" and state.idle
    assert set(Counter(each.number for each in state.judged).values()) <= {1}
    assert state.config.limits.time or not any(each.tree for each in state.open.values()), "a paid edit is not judged"
    assert all((each.verdict.value is None) != (each.verdict.outcome in ("keep", "discard")) for each in state.judged)
    assert state.best in state.measured and state.best.value is not None, "the best really ran"
    paid = [each.end.cost_usd or 0.0 for each in (*state.calls, *state.evaluations)]
    assert state.cost_usd == pytest.approx(sum(paid))
    replayed = read_state(folder.journal)
    assert (replayed.best_tree, replayed.position, replayed.final) == (state.best_tree, state.position, state.final)


def check_limits(state):
    """Only for limits that never changed. One call at an unknown price may overshoot in each slot."""
    limits, at_once = state.config.limits, state.config.search.jobs + state.config.search.overlap
    assert state.spent_evaluations <= (limits.evaluations or math.inf), "limits.evaluations is exceeded"
    assert state.cost_usd <= (limits.cost or math.inf) + at_once * PRICES["large"] + 1e-6, "limits.cost is exceeded"


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_run_ends_within_its_limits_and_resumes_from_any_cut(seed, tmp_path, clock):
    rng = random.Random(seed)
    fixed = {"search.jobs": rng.choice([1, 1, 2, 4]), "task.score": "score", "task.holdout": rng.random() < 0.3}
    campaign = Campaign(tmp_path, random_config(rng, fixed), seed, clock)
    state = campaign.work()
    check_end(state, campaign.folder)
    check_limits(state)
    for config in (None, random_config(rng, fixed)):
        campaign.cut(rng)
        check_end(campaign.work(config), campaign.folder)
