"""The default search, in this process, with an agent given through the Python API."""

import asyncio
import re
import time

import pytest

import autoresearch
from autoresearch.config.settings import resolve
from autoresearch.journal.events import Judged, Progress
from support.simulation import TASK, Campaign

PLACES = "".join(f"part{number}=0\n" for number in range(12))
TOTAL = "+".join(f"part{number}" for number in range(12))


def setting(*values):
    """An agent that gives each iteration's own line a value."""

    def agent(request):
        path = request.folder / "task.sh"
        if request.role == "propose":
            line = f"part{request.iteration}="
            path.write_text(path.read_text().replace(f"{line}0\n", f"{line}{values[request.iteration]}\n"))
        return autoresearch.Reply(f"Idea {request.iteration}", cost_usd=0.01)

    return agent


def simulate(folder, clock, change, settings, call_seconds=0.3):
    """Whether to overlap depends on how long things take, so here they take simulated time: a call is the quicker.

    `change` gives the knob that a proposal sets, and its value.
    """

    async def call(request):
        await asyncio.sleep(call_seconds)
        if request.role == "propose":
            (knob, value), path = change(request), request.folder / "knobs.txt"
            path.write_text(re.sub(rf"k{knob} = \S+", f"k{knob} = {value}", path.read_text()))
        return autoresearch.Reply(f"Idea {request.iteration}", cost_usd=0.01)

    config = resolve(TASK, {"search.tune": False, "search.final_runs": 0}, settings)
    campaign = Campaign(folder, config, 1, clock)
    vars(campaign.world).update(noise=0, evaluation_usd=0, trouble=0, call=call)
    return campaign.work()


def search(project, agent, iterations, score=f"echo score: $(({TOTAL}))", edit=("task.sh",), **settings):
    project.write("task.sh", f"{PLACES}{score}\n")
    project.configure(task={"edit": edit}, search=None, limits={"iterations": iterations})
    return autoresearch.start(project.path, agent=agent, settings={"search": {"seed": 1, **settings}})


def test_with_no_noise_evidence_is_greedy_and_the_result_is_exact(project):
    run = search(project, setting(5, -1, 2, -3), 4, overlap=False)
    report = run.summary()
    assert [each["outcome"] for each in report["iterations"]] == ["keep", "discard", "keep", "discard"]
    assert (report["final"]["value"], report["final"]["established"], report["evaluations"]) == (7, True, 5)
    assert [each.start.purpose for each in run.state.evaluations if each.start.purpose != "control"] == [
        "baseline",
        "repeat",
        *["edit"] * 4,
        *["final_baseline", "final"] * 3,
    ]


def test_with_noise_doubtful_edits_are_retested_and_the_result_is_measured_on_fresh_seeds(project):
    noisy = f"echo score: $(({TOTAL} + AUTORESEARCH_SEED % 21 - 10))"
    run = search(project, setting(200, 2, -2, 3, 1, -1, 2, -3, 1, 2, -1, 1), 12, noisy, overlap=False)
    state = run.state
    assert any(each.start.switched for each in state.evaluations)
    fresh = [each.start.seed for each in state.evaluations if each.start.purpose != "final_baseline"]
    assert len(set(fresh)) == len(fresh)
    assert state.final.established and state.final.low < state.final.value < state.final.high
    assert "varies by about" in run.prompt() and "estimated gain" in run.prompt()
    run.apply()
    applied = (project.path / "task.sh").read_text()
    assert {number for number in range(12) if f"part{number}=0\n" not in applied} == set(state.best.start.edits)


def test_a_crash_in_a_mix_is_not_blamed_on_the_new_edit(project):
    def agent(request):
        """Each edit works only in the company that it was proposed in."""
        reply, path = setting(*[1] * 12)(request), request.folder / "task.sh"
        parts = re.findall(r"(part\d+)=(\d)", path.read_text())
        company = "".join(f"${{{name}}}" for name, _ in parts), "".join(value for _, value in parts)
        (request.folder / f"guard{request.iteration:02}").write_text("test {} = {}\n".format(*company))
        return reply

    guarded = "echo score: $((AUTORESEARCH_SEED % 100)); for guard in guard*; do :; done; . ./$guard"
    project.write("guard", "true\n")
    run = search(project, agent, 12, guarded, edit=["task.sh", "guard*"], overlap=False, final_runs=0)
    retried = [each for each in run.state.iterations if each.evaluations[0].result.failure]
    assert retried and all(each.evaluations[0].start.switched for each in retried)
    assert all(each.verdict.value is not None and not each.evaluations[1].start.switched for each in retried)
    assert not any(call.start.role == "repair" for call in run.state.calls)


def test_overlap_proposes_during_an_evaluation_and_carries_the_edit_onto_the_new_best(tmp_path, clock):
    prompts = []

    def change(request):
        prompts.append(request.prompt)
        return request.iteration % 6, (-1, -1, -1, -1, 1, 2, 3)[request.iteration]

    state = simulate(tmp_path, clock, change, {"limits.iterations": 7})
    assert state.best.value == 6 and len(state.calls) == 7 + 1  # and a postmortem
    assert any(each.rebases for each in state.iterations)
    assert any("Being tried now" in prompt for prompt in prompts)


def test_a_proposal_that_conflicts_with_the_new_best_is_made_again(tmp_path, clock):
    def change(request):
        return 0, request.iteration if request.iteration >= 6 else -1 - request.iteration

    state = simulate(tmp_path, clock, change, {"limits.iterations": 8, "search.postmortem": False})
    assert [(call.start.iteration, call.redone) for call in state.calls[-2:]] == [(7, True), (7, False)]
    assert (state.best.value, state.spent_evaluations) == (7, 9)


@pytest.mark.parametrize("keep", ["greedy", "evidence"])
def test_winners_of_parallel_edits_end_up_together(project, keep):
    def open_once_all_four_run(_, state):
        if sum(each.start.purpose == "edit" for each in state.running.values()) == 4:
            gate.touch()

    gate = project.outside / "gate"
    wait = f"until [ $(({TOTAL})) = 0 -o -e {gate} ]; do sleep 0.02; done"
    project.write("task.sh", f"{PLACES}{wait}; echo score: $(({TOTAL}))\n")
    project.configure(task={"timeout": 60}, search=None, sandbox={"read": [str(project.outside)]})
    settings = {"limits.iterations": 4, "search": {"seed": 1, "jobs": 4, "keep": keep, "final_runs": 0}}
    run = autoresearch.start(
        project.path, agent=setting(1, 2, 4, 8), settings=settings, on_event=open_once_all_four_run
    )
    assert run.state.best.value == 15
    assert len({each.start.slot for each in run.state.evaluations}) == 4


def test_the_tuner_takes_at_most_a_third_of_the_turns_and_moves_no_ladder(project):
    marked = f"knob=1 # tune: 1..100\necho score: $((knob + {TOTAL}))"
    run = search(project, setting(*[-1] * 12), 12, marked, overlap=False, final_runs=0, postmortem=False)
    turns = [each for each in run.state.iterations if each.start.source == "tuner"]
    assert 1 <= len(turns) <= 4 and run.state.best.value > 1
    for each in turns:
        assert each.cost_usd == 0 and each.verdict.position == run.state.iterations[each.number - 1].verdict.position


def test_the_api_works_inside_a_running_event_loop_and_reports_events(project):
    class Agent:
        async def call(self, request):
            (request.folder / "task.sh").write_text(f"echo score: {request.iteration + 1}\n")
            return "Raise it"

    async def notebook_cell():
        return autoresearch.start(project.path, agent=Agent(), on_event=lambda event, _: seen.append(event))

    seen = []
    run = asyncio.run(notebook_cell())
    assert [event for event in seen if not isinstance(event, Progress)] == run.events()
    assert [event.value for event in seen if isinstance(event, Judged)] == [1, 2, 3]
    with pytest.raises(autoresearch.UsageError, match="given in Python"):
        autoresearch.resume(project=project.path)
    assert (
        autoresearch.resume(project=project.path, agent=Agent(), settings={"limits.iterations": 4}).state.best.value
        == 4
    )


def test_a_providers_fault_uses_no_iteration_and_its_spend_counts(project):
    def agent(request):
        if not faults:
            faults.append(time.time())
            raise autoresearch.TransientFault("Too many requests.", cost_usd=0.5, retry_after=1)
        return setting(1)(request)

    faults = []
    run = search(project, agent, 1, final_runs=0)
    assert [each["outcome"] for each in run.summary()["iterations"]] == ["keep"]
    assert run.state.cost_usd == pytest.approx(0.51) and run.state.calls[1].start.at >= faults[0] + 1


def test_no_proposal_starts_while_a_postmortem_is_being_written(tmp_path, clock):
    def change(request):
        return request.iteration % 6, -1 - request.iteration

    state = simulate(tmp_path, clock, change, {"limits.iterations": 9}, call_seconds=0.9)
    postmortems = [call for call in state.calls if call.start.role == "postmortem"]
    assert postmortems and any(
        each.start.at < state.iterations[each.number - 1].verdict.at for each in state.iterations[1:]
    )
    assert not any(call.start.at <= each.start.at < call.end.at for call in postmortems for each in state.iterations)
