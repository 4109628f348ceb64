import pytest

import autoresearch
from autoresearch.loop.prompt import next_prompt
from autoresearch.project.trees import Trees
from support.journals import Story


def test_the_prompt_has_the_brief_the_files_whole_explanations_and_curves(project):
    project.write("program.md", "\ufeffMake it {{ big }}.")
    explanation = "First line\n" + "word " * 500 + "the very end ``` \x1b[2J"

    def agent(request):
        requests.append(request)
        (request.folder / "task.sh").write_text(
            f"echo vram_mb: 70; for n in 1 2 {request.iteration + 3}; do echo score: $n; done\n"
        )
        return explanation

    requests = []
    autoresearch.start(project.path, agent=agent, settings={"limits.iterations": 2, "search.structured": True})
    first, second = requests
    assert (first.system, first.task) == (second.system, second.task), "a provider can cache the prefix"
    assert "Make it {{ big }}." in first.task and "\ufeff" not in first.task
    for expected in (
        "for n in 1 2 3",
        "Best so far: 3",
        "the very end ```\n````",
        "3 points",
        "still improving",
        "vram_mb 70",
    ):
        assert expected in second.prompt
    assert "Examine" in second.prompt and "\x1b" not in second.prompt


def test_a_project_overrides_a_template_and_a_broken_one_is_named(project):
    project.write("autoresearch-prompts/propose.md", "Beat {{ best.value }}.")
    project.cli("run", "--iterations", 1)
    assert project.prompts()[0].endswith("Beat 0.0.")
    project.write("autoresearch-prompts/propose.md", "{{ no_such_value }}")
    with pytest.raises(autoresearch.UsageError, match=r"propose\.md.*no_such_value"):
        project.load().prompt()
    project.cli("resume", "--iterations", 2, status=2)
    assert project.report()["cost_usd"] == 0.01, "no model was asked"


def test_the_prompt_is_no_longer_at_2000_iterations_than_at_200(tmp_path):
    def length(iterations):
        (folder := tmp_path / str(iterations)).mkdir()
        story = Story(folder, config={"search": {"keep": "greedy"}}).baseline(0)
        story.folder = None  # the state alone is enough
        for number in range(iterations):
            story.iterate("discard" if number % 3 else "keep", number * (number % 3 == 0), "An idea. " * 100)
        return len(next_prompt(story.state, Trees(folder / ".autoresearch/runs/jan02/trees.git"), folder))

    assert length(2000) < 1.05 * length(200)
