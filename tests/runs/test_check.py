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
    assert "limits.iterations" in output
    assert project.files() == before and not list(project.path.glob(".autoresearch/runs/*")) and not project.scratch()


def test_check_fails_when_the_editable_files_are_not_the_ones_that_run(project):
    project.write("unused.sh", "echo never\n")
    project.configure(task={"edit": ["unused.sh"], "checks": "sh unused.sh"})
    assert "still ran" in project.cli("check", status=1)


def test_check_fails_on_an_agent_that_cannot_start(project):
    project.configure(agent={"command": "no-such-agent"})
    assert "agent.command" in project.cli("check", status=1)
