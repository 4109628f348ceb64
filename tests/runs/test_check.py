import pytest

from autoresearch.runs import check


def test_check_shows_what_it_read_and_warns_of_what_could_mislead(project):
    project.write("task.sh", "echo score: 1; echo score: 2; echo vram_mb: 70\n")
    before = project.files()
    output = project.cli("check")
    for expected in (
        "score = 2",
        "vram_mb = 70",
        "2 points",
        "answers",
        "AUTORESEARCH_SEED",
        "task.score",
        "take effect",
    ):
        assert expected in output
    assert "limits.iterations" in output and "its budget" not in output
    assert project.files() == before and not list(project.path.glob(".autoresearch/runs/*")) and not project.scratch()


def test_check_fails_when_the_editable_files_are_not_the_ones_that_run(project):
    project.write("unused.sh", "echo never\n")
    project.configure(task={"edit": ["unused.sh"], "checks": "sh unused.sh"})
    assert "still ran" in project.cli("check", status=1)


def test_check_tries_the_task_before_it_fails_on_an_agent_that_cannot_start(project):
    project.configure(agent={"command": "no-such-agent"})
    output = project.cli("check", status=1)
    assert output.index("score = 0") < output.index("take effect") < output.index("agent.command")


@pytest.mark.parametrize(
    ("seconds", "metric", "expected"),
    [
        ("0.5", "loss", ["The command seems to ignore"]),
        ("$AUTORESEARCH_BUDGET", "loss", ["It follows"]),
        ("0.5", "latency", []),
    ],
)
def test_check_measures_whether_the_command_follows_its_budget(project, monkeypatch, seconds, metric, expected):
    monkeypatch.setattr(check, "_QUICK_WITH_CURVE", 0.1)
    project.write("task.sh", f"echo {metric}: 2; sleep {seconds}; echo {metric}: 1\n")
    said = []
    check.check(project.path, {"task.budget": 0.5, "task.metric": metric}, lambda kind, text: said.append((kind, text)))
    assert [text.partition(" its budget")[0] for _, text in said if " its budget" in text] == expected
