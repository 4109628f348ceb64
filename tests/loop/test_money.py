"""The cost cap, and faults that are nobody's outcome."""

import pytest

from support.project import scoring, until


def test_near_the_cap_no_call_starts_unreserved(project):
    project.configure(search={"jobs": 4, "overlap": True}, limits={"iterations": "none", "cost": 1.0})
    project.agent(f"sleep 0.1; {scoring('$((N + 1))')}", cost=0.3)
    project.cli("run")
    report = project.report()
    assert report["cost_usd"] == pytest.approx(0.9)
    assert all(each["value"] for each in report["iterations"]), "every paid edit is evaluated"
    assert project.events("call_finished")[0]["at"] < project.events("call_started")[1]["at"], "no cost was known yet"


def test_an_edit_that_overshot_the_cap_is_still_evaluated(project):
    project.configure(limits={"cost": 1.0})
    project.agent(scoring(1), cost=1.5)
    project.cli("run")
    assert project.outcomes() == ["keep"]


def test_a_call_lost_to_a_kill_is_charged_its_reservation(project):
    project.agent(f'if [ $N = 1 ] && mkdir "$OUTSIDE/once"; then sleep 60; fi; {scoring("$((N + 1))")}', cost=0.25)
    run = project.spawn("run")
    until((project.outside / "once").exists)
    run.kill()
    run.communicate()
    project.cli("resume")
    assert project.outcomes() == ["keep"] * 3 and project.report()["cost_usd"] == pytest.approx(1.0)


def test_an_unknown_cost_is_never_shown_as_nothing(project):
    project.agent(scoring("$((N + 1))"), cost=None)
    output = project.cli("run")
    assert "unknown" in output and "$0.00" not in output
    assert [call["cost_usd"] for call in project.report()["calls"]] == [None] * 3


def test_a_model_with_no_price_is_refused_under_a_cap_that_the_user_set(project):
    project.configure(
        agent={"backend": "api", "base_url": "http://127.0.0.1:9/v1"}, ladder={"rungs": ["openai:made-up"]}
    )
    assert "agent.price" in project.cli("run", "--max-cost", 2, status=2)


def test_an_agent_that_always_fails_stops_the_run_and_the_mended_config_resumes_it(project):
    project.configure(agent={"command": "echo no licence >&2; echo '{\"cost_usd\": 0.1}'; exit 1"})
    assert "no licence" in project.cli("run", status=1)
    assert (project.report()["status"], project.outcomes()) == ("failed", [])
    project.configure()
    project.cli("resume")
    assert project.outcomes() == ["keep"] * 3 and project.report()["cost_usd"] == pytest.approx(0.33)


def test_try_again_uses_no_iteration_and_evaluations_count_toward_the_cap(project):
    project.configure(
        task={"run": f"echo cost_usd: 0.2; mkdir {project.outside}/once && exit 75; sh task.sh"},
        sandbox={"write": [str(project.outside)]},
        limits={"iterations": "none", "cost": 1.0},
    )
    assert "Waiting" in project.cli("run")
    assert project.outcomes() == ["keep"] * 2 and project.report()["cost_usd"] == pytest.approx(0.82)
