"""A person who makes the edits, and has each judged with `try`."""

import json

from support.project import until


def test_try_judges_the_folder_and_stop_measures_the_result(project):
    project.configure(search=None, agent=None, limits={"iterations": 3})
    project.write("task.sh", "level=1 # tune: 1..9\necho score: $level\n")
    assert "autoresearch try" in project.cli("run", "--manual")

    project.write("task.sh", "level=1 # tune: 1..9\necho score: $((level + 10))\n")
    assert "keep" in project.cli("try", "-m", "Add ten")
    again = json.loads(project.cli("try", "-m", "Again", "--json"))
    assert (again["iteration"], again["outcome"], again["value"]) == (0, "keep", 11)
    tuned = json.loads(project.cli("try", "--tune", "--json"))
    assert tuned["outcome"] == "keep" and "apply --reset" in tuned["next"]
    project.write("task.sh", "echo score: 0.5\n")
    assert "apply --reset" in project.cli("try", "-m", "A [bold]bad[/bold] idea")
    project.write("task.sh", "echo score: 0.25\n")
    assert "limit of 3" in project.cli("try", "-m", "One too many", status=2)

    project.cli("steer", "Think bigger")
    prompt = project.cli("status", "--prompt")
    assert all(text in prompt for text in ("level + 10", "A [bold]bad[/bold] idea", "Think bigger"))
    project.cli("apply", "--reset")
    assert "level + 10" in (project.path / "task.sh").read_text()
    assert [path.read_text() for path in project.path.glob(".autoresearch/runs/*/replaced/*/task.sh")] == [
        "echo score: 0.25\n"
    ]

    project.cli("stop")
    report = project.report()
    assert (report["status"], report["final"]["value"], report["cost_usd"]) == ("finished", tuned["value"], 0)


def test_trying_again_after_a_kill_gives_the_verdict_of_the_same_iteration(project):
    gate = project.outside / "gate"
    project.configure(sandbox={"read": [str(project.outside)]})
    project.cli("run", "--manual")
    project.write("task.sh", f"until [ -e {gate} ]; do sleep 0.05; done; echo score: 1\n")
    killed = project.spawn("try", "-m", "Wait")
    until(lambda: len(project.events("evaluation_started")) == 2)
    killed.kill()
    killed.communicate()
    gate.touch()
    assert "Iteration 0: keep" in project.cli("try", "-m", "Wait") and project.outcomes() == ["keep"]


def test_a_trial_runs_the_folder_on_a_short_budget_and_decides_nothing(project):
    project.cli("run", "--manual")
    project.write("task.sh", "echo warming up; echo score: $AUTORESEARCH_BUDGET\n")
    said = project.cli("try", "--trial", "--budget", "7s")
    assert "warming up" in said and "budget of 7s: score 7" in said
    assert json.loads(project.cli("try", "--trial", "--json"))["value"] == 300
    report = project.report()
    assert (report["iterations"], report["best"]["value"], len(report["trials"])) == ([], 0, 2)
    assert "Iteration 0: keep, score 300" in project.cli("try", "-m", "The code that was on trial")
    for wrong in (["--trial", "--budget", "soon"], ["--trial", "--budget", "0"], ["-m", "x", "--budget", "1"]):
        assert "budget" in project.cli("try", *wrong, status=2)
