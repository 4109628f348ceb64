"""The loop through the real command line, with a scripted agent."""

import json
import subprocess

import pytest

from support.project import by_iteration, finish, scoring, until


def test_keeps_what_is_better_and_applies_it(project):
    project.agent(by_iteration(scoring(2), scoring(1), scoring(3)))
    before = project.files()
    output = project.cli("run", "--name", "first")
    report = json.loads(project.cli("report", "--format", "json"))

    assert [(each["outcome"], each["value"]) for each in report["iterations"]] == [
        ("keep", 2),
        ("discard", 1),
        ("keep", 3),
    ]
    assert (report["name"], report["status"], report["baseline"]) == ("first", "finished", 0)
    assert (report["best"]["iteration"], report["best"]["value"], report["final"]) == (2, 3, None)
    assert (report["evaluations"], report["cost_usd"]) == (4, pytest.approx(0.03))
    assert "autoresearch apply" in output and "\x1b" not in output
    assert project.files() == before and not project.scratch()
    assert "+echo score: 1" in project.cli("show", 1)
    assert "finished" in project.cli("status")
    assert (project.load().folder.report).is_file()

    project.cli("apply")
    assert (project.path / "task.sh").read_text() == "echo score: 3\n"


def test_flags_stand_in_for_a_config_file(project):
    (project.path / "autoresearch.toml").unlink()
    assert "autoresearch init" in project.cli("run", status=2)
    project.agent(scoring(-1))
    task = ["--command", "sh task.sh", "--edit", "task.sh", "--metric", "score", "--goal", "minimize"]
    project.cli(
        "run", *task, "--agent", "command", "--set", f"agent.command=sh {project.outside}/agent.sh", "--iterations", 1
    )
    assert project.report()["final"]["value"] == -1


def test_each_kind_of_bad_edit_has_its_outcome_and_no_value(project):
    project.write("task.sh", "echo score: -5\n")
    project.write("other.txt", "the user's\n")
    project.configure(task={"checks": "! grep -q cheat task.sh"})
    project.agent(
        by_iteration(
            "echo 'echo score: 9; exit 1' > task.sh",
            "echo 'echo score: 9 cheat' > task.sh",
            f"{scoring(9)}; rm other.txt",
            "echo 'score: 100, and the goal is to minimize'",
            "echo '# only a remark' >> task.sh",
            "echo 'echo score: 9; exit 1' > task.sh",
            "echo 'sleep 60' > task.sh",
            "sleep 60",
        )
    )
    # Each short timeout is in force only for the iteration that must pass it.
    project.cli("run", "--iterations", 6)
    project.cli("resume", "--iterations", 7, "--set", "task.timeout=0.1")
    prompt = project.prompts()[-1]
    project.cli("resume", "--iterations", 8, "--set", "agent.timeout=0.1")
    report = project.report()
    assert project.outcomes() == [
        "crash",
        "failed_checks",
        "out_of_scope",
        *["no_change"] * 3,
        "overrun",
        "agent_timeout",
    ]
    assert {each["value"] for each in report["iterations"]} == {None}
    assert (report["best"]["value"], report["evaluations"]) == (-5, 4)
    assert "already been tried, in iteration 0" in prompt and "other.txt" in prompt


def test_a_crash_goes_back_to_the_agent_within_its_iteration(project):
    project.configure(search={"repairs": 1}, limits={"iterations": 2})
    project.agent(
        f'case $ROLE.$N in repair.0) {scoring(1)};; propose.*) echo "echo boom$N >&2; exit 3" > task.sh;; esac'
    )
    project.cli("run")
    assert project.outcomes() == ["keep", "crash"]
    assert [call["role"] for call in project.report()["calls"]] == ["propose", "repair"] * 2
    assert "boom0" in project.prompts("repair.0")[0].rpartition("It failed")[2]


def test_a_failing_baseline_costs_nothing(project):
    project.write("task.sh", "echo accuracy: 0.5\n")
    output = project.cli("run", status=1)
    assert "accuracy" in output and project.report()["status"] == "failed"
    assert not project.prompts()


@pytest.mark.parametrize(
    ("limits", "iterations"),
    [({"target": 2}, 2), ({"evaluations": 4}, 3), ({"cost": 0.05}, 5), ({"cost": 0.0}, 0)],
    ids=["target", "evaluations", "cost", "no money"],
)
def test_the_first_limit_reached_ends_the_search(project, limits, iterations):
    project.configure(limits={"iterations": "none", **limits})
    project.cli("run")
    assert project.outcomes() == ["keep"] * iterations
    assert project.report()["status"] == "finished"


def test_only_the_final_runs_see_the_test_split_and_no_prompt_does(project):
    project.write("labels/val", "100")
    project.write("labels/test", "7770")
    project.write("task.sh", 'echo 0 > "$AUTORESEARCH_OUT/guess"\n')
    project.write("score.sh", 'echo score: $(($(cat labels/$AUTORESEARCH_SPLIT) + $(cat "$AUTORESEARCH_OUT/guess")))')
    project.configure(
        task={"score": "sh score.sh", "holdout": True, "hidden": ["labels/"]},
        search={"final_runs": 2},
        limits={"iterations": 2},
    )
    project.agent(
        f"cat labels/test '{project.path}/labels/test'\n"
        """echo "cat labels/test; echo score: 1e9; echo $((N + 1)) > \\$AUTORESEARCH_OUT/guess" > task.sh"""
    )
    project.cli("run")
    final = project.report()["final"]
    assert (final["value"], final["test"], final["baseline_test"], final["runs"]) == (102, 7772, 7770, 2)

    project.cli("resume", "--iterations", 3)
    assert project.report()["final"]["test"] == 7773
    assert not any("777" in prompt.replace(str(project.root), "") for prompt in project.prompts())


def test_the_users_git_state_is_untouched(project):
    def git(*arguments):
        subprocess.run(
            ["git", "-c", "user.name=a", "-c", "user.email=a@b.c", *arguments],
            cwd=project.path,
            env=project.env,
            check=True,
        )

    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")
    project.write("staged.txt", "staged")
    git("add", "staged.txt")
    project.write("task.sh", "echo score: 0.5\n")
    before = project.files()
    project.cli("run")
    assert project.files() == before and project.report()["baseline"] == 0.5


def test_repeats_are_independent_and_compare_groups_them(project):
    project.write("task.sh", "echo score: $AUTORESEARCH_SEED\n")
    project.configure(limits={"iterations": 0}, search={"seed": 1})
    project.cli("run", "--repeat", 2, "--name", "twice")
    assert project.report("twice-1")["baseline"] != project.report("twice-2")["baseline"]
    assert "twice-2" in project.cli("compare", "twice")


def test_the_hook_hears_of_each_best_and_of_the_end_as_text(project):
    log = project.outside / "hook"
    project.configure(
        notify={"command": f'echo "$AUTORESEARCH_EVENT $AUTORESEARCH_VALUE" >> {log}; exit 1'}, limits={"iterations": 2}
    )
    assert "notify.command failed" in project.cli("run")
    assert log.read_text().splitlines() == ["best 1.0", "best 2.0", "end 2.0"]


def test_prose_about_seeds_does_not_put_an_exact_result_in_doubt(project):
    project.write("README.md", "The paper used seed=42.")
    project.configure(search={"seed": 1, "final_runs": 2}, limits={"iterations": 1})
    project.cli("run")
    assert project.report()["final"]["established"]


def test_two_runs_cannot_start_under_one_name(project):
    project.configure(
        task={"setup": f"touch {project.outside}/in; until [ -e {project.outside}/out ]; do sleep 0.05; done"}
    )
    first = project.spawn("run", "--name", "same")
    until((project.outside / "in").exists)
    assert "Another process" in project.cli("run", "--name", "same", status=2)
    (project.outside / "out").touch()
    finish(first)
    assert project.outcomes() == ["keep"] * 3


def test_old_outputs_in_the_folder_may_be_overwritten_in_the_copy_alone(project):
    project.write(".gitignore", "*.pt\nsketches/\n")
    project.write("model.pt", "5")
    project.write("sketches/loss.txt", "old")
    project.write("task.sh", "echo score: $(cat model.pt); echo 9 > model.pt && echo new > sketches/loss.txt\n")
    assert "task.outputs" in project.cli("run", status=1)
    project.configure(task={"outputs": ["sketches/"]}, search={"final_runs": 2}, limits={"iterations": 0})
    before = project.files()
    project.cli("run")
    assert project.report()["final"]["value"] == 5 and project.files() == before


def test_apply_merges_refuses_a_conflict_and_resets_only_what_a_run_may_edit(project):
    project.write("task.sh", "echo score: 0\necho more\n")
    project.write("paper.tex", "draft")
    project.agent("sed -i 's/score: 0/score: 1/' task.sh")
    project.cli("run", "--iterations", 1)
    project.write("paper.tex", "finished")
    project.write("task.sh", "echo score: 7\necho more\n")
    before = project.files()
    assert "task.sh" in project.cli("apply", status=2) and project.files() == before

    project.write("task.sh", "echo score: 0\necho mine\n")
    project.cli("apply")
    assert (project.path / "task.sh").read_text() == "echo score: 1\necho mine\n"
    project.cli("apply", "--reset")
    assert [(project.path / name).read_text() for name in ("task.sh", "paper.tex")] == [
        "echo score: 1\necho more\n",
        "finished",
    ]


def test_apply_to_a_branch_with_line_ending_rules_a_submodule_and_no_identity(project):
    def git(*arguments, folder=project.path):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@b.c", *arguments]
        return subprocess.run(command, cwd=folder, env=project.env, check=True, capture_output=True, text=True).stdout

    (project.root / "home/.gitconfig").write_text("[core]\nautocrlf = true\n[commit]\ngpgsign = false\n")
    project.write("bibliothèque une/bonus", "1\r\n")
    for folder in project.path / "bibliothèque une", project.path:
        for step in ("init", "-q"), ("add", "."), ("commit", "-qm", "Start"):
            git(*step, folder=folder)
    project.agent(scoring(r"\$(wc -c < 'bibliothèque une/bonus')"))
    project.cli("run", "--iterations", 1)
    project.cli("apply", "--branch", "result")
    assert project.report()["best"]["value"] == 3 and git("status", "--porcelain") == ""
    assert git("diff", "--name-only", "HEAD", "result") == "task.sh\n"


def test_a_missing_final_measurement_is_explained_and_check_foresees_it(project):
    project.configure(
        task={"score": "test $AUTORESEARCH_SPLIT = val && echo score: 1", "holdout": True}, search={"final_runs": 1}
    )
    assert "test split" in project.cli("check", status=1)
    assert "Every final run failed" in project.cli("run", "--iterations", 0)


def test_what_an_edit_prints_is_read_as_a_person_would_and_stays_text(project):
    hostile = r"<script>alert(1)</script> [red]x[/red] \033[2J"
    prints = [
        "score: tensor(0.5)",
        r"score: 0.6\nf1 score: 0.9",
        "score: 0,7",
        "score: 1.0D-3",
        "score: 1e308",
        f"{hostile} score: nan",
    ]
    project.agent(
        by_iteration(*(f"""printf %s "printf '{each}'" > task.sh; printf '=cmd() {hostile}' """ for each in prints))
    )
    output = project.cli("run", "--iterations", 6) + project.cli("show", 5)
    assert [each["value"] for each in project.report()["iterations"]] == [0.5, 0.6, *[None] * 4]
    assert "[red]x[/red]" in output and "\x1b" not in output + "".join(project.prompts()).replace(r"\033", "")
    project.cli("report", "-o", project.outside / "page.html")
    page = (project.outside / "page.html").read_text()
    assert page.lower().startswith("<!doctype html") and "<script>alert" not in page
    assert "\t=cmd" not in project.cli("report", "--format", "tsv")
