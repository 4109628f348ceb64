"""Faults and limits at awkward moments, in simulation."""

import asyncio
import json

import pytest

from autoresearch import Reply
from autoresearch.config.settings import resolve
from autoresearch.errors import TransientFault
from autoresearch.journal.records import Measurement
from support.simulation import TASK, Campaign

CALM = {"ladder.rungs": ["small"], "search.tune": False, "search.postmortem": False}


@pytest.fixture
def campaign(tmp_path, clock):
    def make(settings, intercept=None, seed=1, **world):
        """`intercept` sees each job first, and may give its result."""
        (folder := tmp_path / str(seed)).mkdir()
        made = Campaign(folder, resolve(TASK, CALM, settings), seed, clock)
        vars(made.world).update({"noise": 0, "evaluation_usd": 0, "trouble": 0, "call_seconds": 0.5} | world)
        usual = made.world.evaluate

        async def evaluate(job, report):
            return (intercept and await intercept(job)) or await usual(job, report)

        made.world.evaluate = evaluate
        return made

    return make


def kill_after(campaign, **fields):
    lines = campaign.folder.journal.read_text().splitlines(keepends=True)
    last = next(number for number, line in enumerate(lines) if fields.items() <= json.loads(line).items())
    campaign.folder.journal.write_text("".join(lines[: last + 1]))


def test_a_lost_repeat_of_the_baseline_is_made_up_for(campaign):
    async def lose_it(job):
        if job.evaluation == 1:
            await asyncio.sleep(3)
            raise TransientFault("lost")

    assert campaign({"search.jobs": 2, "limits.iterations": 12}, lose_it, noise=0.5, call_seconds=0.01).work().noise


def test_a_greedy_run_resumed_with_evidence_learns_its_noise(campaign):
    run = campaign({"search.keep": "greedy", "limits.iterations": 3}, noise=0.5)
    assert run.work().noise is None
    assert run.work(resolve(TASK, CALM)).noise


def test_a_combination_lost_to_a_kill_runs_again(campaign):
    settings = {"search.keep": "greedy", "search.jobs": 4, "limits.iterations": 5, "search.final_runs": 0}
    runs = (campaign(settings, seed=seed) for seed in range(20))
    run, state = next((run, state) for run in runs if (state := run.work()).best.start.purpose == "combine")
    kill_after(run, type="evaluation_started", evaluation=state.best_number)
    assert run.work().best.value >= state.best.value


def test_the_final_runs_fit_inside_the_time_limit(campaign):
    state = campaign({"limits.time": 20, "limits.iterations": "none"}).work()
    assert "time limit" in state.reason and state.judged and state.final.runs == 3 and state.seconds <= 20


def test_downloads_in_the_first_run_do_not_eat_the_time_limit(campaign):
    async def download(job):
        await asyncio.sleep(660 if job.first_run else 10)
        return Measurement(value=0, seconds=660) if job.first_run else None

    state = campaign({"limits.time": 3600, "limits.iterations": 5}, download).work()
    assert len(state.judged) == 5 and state.final


def test_edits_far_slower_than_the_baseline_pass_the_time_limit_by_one_evaluation_at_most(campaign):
    async def slow_edits(job):
        await asyncio.sleep(300 * (job.evaluation >= 4))

    assert campaign({"limits.time": 400}, slow_edits).work().seconds < 400 + 301


def test_free_failures_do_not_hide_the_price_of_an_evaluation(campaign):
    async def fail_early(job):
        return Measurement(failure="failed_checks") if 1 <= job.evaluation <= 5 else None

    settings = {"ladder.rungs": ["free"], "limits.cost": 1.0, "search.keep": "greedy", "search.jobs": 8}
    assert 0.6 < campaign(settings | {"search.final_runs": 0}, fail_early, evaluation_usd=0.3).work().cost_usd <= 1


def test_a_killed_evaluation_is_charged(campaign):
    run = campaign({"limits.iterations": 2}, evaluation_usd=0.3)
    run.work()
    kill_after(run, purpose="edit")
    assert [each.end.cost_usd for each in run.work().evaluations if not each.result] == [0.3]


def test_an_edit_that_always_says_try_again_is_a_crash_and_the_run_goes_on(campaign):
    async def refuse_one_tree(job):
        if job.evaluation == 5:
            bad.append(job.spec.tree)
        if job.spec.tree in bad:
            raise TransientFault("It said 75.")

    bad = []
    run = campaign({"limits.iterations": 4, "search.repairs": 0}, refuse_one_tree)
    assert [each.verdict.outcome for each in run.work().judged].count("crash") == 1 and run.processes == 1


def test_a_run_whose_proposals_never_run_ends(campaign):
    settings = {
        "ladder.rungs": ["unpriced"],
        "limits.iterations": "none",
        "limits.evaluations": 5,
    }

    async def times_out(_):
        return Reply("", timed_out=True)

    run = campaign(settings)
    run.world.call = times_out
    assert "nothing to run" in run.work().reason


def test_an_agent_that_repeats_an_edit_in_flight_waits_for_its_verdict(campaign):
    async def one_idea(request):
        await asyncio.sleep(0.5)
        (request.folder / "knobs.txt").write_text(request.files["knobs.txt"].replace("= 0", "= 1", 1))
        return Reply("The obvious edit.", 0.0)

    async def slow_first_edit(job):
        await asyncio.sleep(40 * (job.evaluation == 4))

    run = campaign({"limits.iterations": 6}, slow_first_edit, call=one_idea)
    assert 0 < [each.number for each in run.work().judged].index(0) <= 2


def test_a_repaired_edit_moves_onto_the_present_best(campaign):
    async def call(request):
        await asyncio.sleep(8 if request.role == "repair" else 0.3)
        path, knob = request.folder / "knobs.txt", f"k{request.iteration}"
        old, new = ("-9", "1") if request.role == "repair" else ("0", "1" if request.iteration else "-9")
        path.write_text(path.read_text().replace(f"{knob} = {old}", f"{knob} = {new}"))
        return Reply("An edit", 0.0)

    async def crash(job):
        return b"= -9" in run.trees.file(job.spec.tree, "knobs.txt").data and Measurement(failure="crash")

    run = campaign({"search.jobs": 2, "limits.iterations": 3}, crash, call=call)
    repaired = run.work().iterations[0]
    assert (repaired.evaluations[-1].start.edits, repaired.verdict.value) == ((0, 1, 2), 3)
