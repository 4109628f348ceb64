import re

import pytest

import autoresearch
from autoresearch.journal.folder import RunFolder
from autoresearch.loop.calls.prompt import next_prompt
from autoresearch.project.trees import Trees
from support.journals import Story
from support.project import scoring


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
        run = RunFolder(folder / ".autoresearch/runs/jan02")
        return len(next_prompt(story.state, Trees(run.trees), run))

    assert length(2000) < 1.1 * length(200), "only its numbers grow"


def prompts_of(project, *programs, **settings):
    """What an agent that writes these programs in turn is told, with one more prompt after the last."""

    def agent(request):
        told.append(request.text)
        for path, text in programs[request.iteration].items():
            (request.folder / path).write_text(text)
        return f"Idea {request.iteration}"

    told = []
    settings = {name.replace("__", "."): value for name, value in settings.items()}
    run = autoresearch.start(project.path, agent=agent, settings={"limits.iterations": len(programs), **settings})
    return [*told, run.prompt()]


def test_the_prompt_shows_logs_the_scorers_words_the_last_discard_and_the_machine(project):
    def task(value):
        return {"task.sh": f"echo WARNING number {value}; echo {value} > $AUTORESEARCH_OUT/n\n"}

    project.write("task.sh", task(10)["task.sh"])
    project.write("score.sh", "n=$(cat $AUTORESEARCH_OUT/n); echo Case $n is slow; echo score: $n\n")
    project.configure(task={"score": "sh score.sh", "timeout": 47, "build": "echo compiling"})
    *_, last = prompts_of(project, task(20), task(15))
    for expected in (
        "Its output ended:\n```\nWARNING number 20\n```\nThe scorer wrote:\n```\nCase 20 is slow",
        "WARNING number 15\n```\nThe scorer wrote:\n```\nCase 15 is slow",
        "+echo WARNING number 15",
        "Iteration 0 (keep, 20, gain +10 in score or +100.0%)",
        "Iteration 1 (discard, 15, gain -5 in score or -25.0%)",
        "killed after 47s",
    ):
        assert expected in last
    assert re.search(r"A run has \d+ cores? of ", last) and last.count("compiling") == 1


def test_the_map_names_inputs_and_nothing_hidden_or_secret(project):
    project.write(".gitignore", "data/\n")
    for name in ("data/loans.csv", "data/answers/key.csv", "truth.txt", ".env", *(f"tests/t{n}.py" for n in range(90))):
        project.write(name, "a,y\n")
    project.configure(task={"hidden": ["data/answers/", "truth.txt"]})
    (prompt,) = prompts_of(project)
    assert "data/loans.csv (4 B)" in prompt and "tests/ (90 files, such as t0.py)" in prompt
    assert not any(name in prompt for name in ("answers/", "key.csv", "truth.txt", ".env"))


def test_a_large_edit_set_shows_only_the_files_in_play(project):
    for number in range(40):
        project.write(f"lib/part{number}.py", f"PART_{number} = 1\n" + "# filler\n" * 400)
    project.write("program.md", "The time goes to part7.py.")
    project.configure(task={"edit": ["lib/"]})
    first, second = prompts_of(project, {"lib/part20.py": "PART_20 = 2\n"})
    assert re.findall(r"^PART_\d+", first, re.MULTILINE) == ["PART_7"] and "lib/part39.py (3.6 kB)" in first
    assert re.findall(r"^PART_\d+", second, re.MULTILINE) == ["PART_20", "PART_7"]


def test_metrics_come_before_a_configs_echo_and_a_rising_loss_is_called_that(project):
    echo = "for n in $(seq 30); do echo a_long_setting_$n: 1; done\n"
    project.write("task.sh", f"{echo}echo val_acc: 0.5; for v in 4 3 2 1 2; do echo score: $v; done\n")
    project.configure(task={"goal": "minimize"})
    (prompt,) = prompts_of(project)
    assert "also printed val_acc 0.5, " in prompt and "rising, and so getting worse" in prompt


def test_a_value_says_which_edits_it_ran_with(tmp_path):
    story = Story(tmp_path, config={"search": {"keep": "greedy"}}).baseline(0)
    for outcome, value in ("discard", -1), ("keep", 2), ("keep", 3):
        story.iterate(outcome, value, "An idea.")
    prompt = next_prompt(story.state, Trees(story.folder.trees), story.folder)
    assert "Iteration 0 (discard, -1, tested with iterations 1, 2 off" in prompt
    assert "Iteration 2 (keep, 3, gain" in prompt


@pytest.mark.parametrize(("iterations", "marks", "leaves"), [(2, False, False), (20, True, True)])
def test_numbers_are_left_to_the_tuner_only_if_it_will_take_turns(project, iterations, marks, leaves):
    def agent(request):
        assert ("# tune:" in request.prompt, "a free tuner" in request.prompt) == (marks, leaves)
        raise autoresearch.Fault("seen")

    with pytest.raises(autoresearch.Fault, match="seen"):
        autoresearch.start(project.path, agent=agent, settings={"limits.iterations": iterations, "search.tune": True})
    outside = autoresearch.start(project.path, manual=True, settings={"search.tune": True}).prompt()
    assert "tuner" not in outside and "can run what you like" in outside


def test_an_edit_that_embeds_data_is_pointed_out(project):
    project.agent(f"{scoring(1)}; echo \"weights='$(seq -s ', ' 1000)'\" >> task.sh")
    assert "(embeds 4.9 kB of data)" in project.cli("run", "--iterations", 1)
    assert "embeds a large block of data (iteration 0)" in " ".join(project.report()["cautions"])


def test_the_templates_of_the_first_release_still_work(project):
    names = "files unshown baseline best noise recent older omitted in_flight peers postmortems backtrack notes diff"
    values = " ".join(f"{{{{ {name} is defined }}}}" for name in [*names.split(), "iteration", "new_strategy"])
    project.write(
        "autoresearch-prompts/state.md", values + "{{ best | readings }} {{ recent | map('headline') | list }}"
    )
    project.write("autoresearch-prompts/task.md", "{{ brief }} {{ network }} {{ task.budget | duration }}")
    project.write("autoresearch-prompts/system.md", "{{ search.tune }}")
    *_, last = prompts_of(project, {"task.sh": "echo score: 1\n"})
    assert last.count("True") == 16 and "0 (keep, 1" in last
