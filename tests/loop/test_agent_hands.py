"""The shell, trials and limits of a call, in whole runs. The client libraries are real; a script plays the model."""

import json
import re
import time
from itertools import pairwise

import pytest

import autoresearch
from autoresearch.agents import conversation
from autoresearch.evaluation import slots
from autoresearch.loop import executor
from support.mock_models import Answer, Refusal, change, edit, submit, together, use
from support.project import finish, scoring, until
from support.scripted_run import answers, run_with, shell
from support.worked_call import CALL, lay_out

both = pytest.mark.parametrize("backend", ["claude", "api"])
PRICE = {"input": 100.0, "output": 0.0}  # a scripted reply then costs $0.10


def diff(run, iteration=0):
    each = run.state.iterations[iteration]
    return run._trees.diff(each.parent.start.tree, each.tree)


@both
def test_a_model_profiles_edits_fails_a_test_mends_it_runs_a_trial_and_submits(
    project, models, isolated_claude, backend
):
    lay_out(project)
    run = run_with(project, models, *CALL, agent__backend=backend)
    profile, _, failed, _, passed, tried = answers(models)
    assert "cumtime" in profile and "is_prime" in profile
    assert "FAILED" in failed and "exited with status 1" in failed and "OK" in passed
    assert "divisions: 13" in tried and "budget was 5s" in tried
    report = run.summary()
    (iteration,), (call,), (trial,) = report["iterations"], report["calls"], report["trials"]
    assert (iteration["outcome"], iteration["value"]) == ("keep", trial["value"])
    assert iteration["explanation"].startswith("Stop dividing")
    assert call["tools"] == {"shell": 3, "edit": 2, "trial": 1, "submit": 1}
    assert all(report["slot_seconds"][use] > 0 for use in ("edits", "trials"))
    assert "Where the slots' time went" in run.report("md")
    for before, after in pairwise(models.requests):
        marks = json.dumps(after.body).count('"cache_control"')
        assert 2 <= marks <= 4 and before.body["system"] == after.body["system"]
        assert "cache_control" in after.body or "cache_control" in json.dumps(after.body["messages"][-2:])


@both
def test_a_one_step_proposal_is_one_request(project, models, isolated_claude, backend):
    run = run_with(project, models, edit("task.sh", "0", "1"), agent__backend=backend)
    (sent,) = models.requests
    assert run.state.best.value == 1 and {"shell", "trial", "submit"} <= set(sent.tools)
    assert "You have 10m and $3.33 at most" in sent.text and "cannot run code" not in sent.text


def test_the_presets_cannot_run_code(project, models):
    models.steps = [edit("task.sh", "0", "1")]
    autoresearch.start(project.path, preset="ratchet", settings={"agent.backend": "api", "limits.iterations": 1})
    assert set(models.requests[0].tools) == {"read", "search", "edit", "submit"}
    assert "You cannot run code" in models.requests[0].text


def test_a_slip_is_put_back_and_told_and_the_edit_beside_it_stands(project, models):
    for name in "lib/a.sh", "lib/b.sh":
        project.write(name, "original\n")
    slip = f"{scoring(2)}; rm -r lib; ln -s {project.outside} lib; echo x > helper.py"
    run = run_with(project, models, shell(slip), shell("cat lib/a.sh lib/b.sh $TMPDIR/start/task.sh"), submit())
    told, after = answers(models)
    assert "Put back: lib/a.sh, lib/b.sh, lib may not be changed" in told
    assert "changed your edit, in task.sh" in told and "no evaluation will have it: helper.py" in told
    assert (
        "original\noriginal\necho score: 0" in after
        and "helper.py" not in after
        and not (project.outside / "a.sh").exists()
    )
    assert run.state.best.value == 2 and "lib" not in diff(run)


def test_each_kind_of_change_to_a_file_is_noticed_at_once(project, models):
    project.write("lib/a.sh", "original\n")
    project.configure(task={"edit": ["task.sh", "new*.sh"]})
    slips = [
        "echo x >> lib/a.sh",
        "sed -i s/o/O/ lib/a.sh",
        "rm lib/a.sh",
        "chmod +x lib/a.sh",
        "mv lib gone",
        ": > lib/a.sh",
    ]
    edits = ["echo n=1 > new.sh", "mv new.sh new2.sh", "rm new2.sh", scoring(1)]
    run = run_with(project, models, *map(shell, [*slips, *edits, "cat task.sh; touch task.sh"]), submit())
    told = answers(models)
    assert all("Put back: lib/a.sh may not" in each for each in told[:6]) and "[" not in told[-1]
    changed = [re.search("changed your edit, in (.*)\\.\\]", each)[1] for each in told[6:10]]
    assert changed == ["new.sh", "new.sh, new2.sh", "new2.sh", "task.sh"] and "new" not in diff(run)


def test_a_slip_outside_an_evolve_block_loses_only_that_commands_work(project, models):
    project.write("task.sh", "# EVOLVE-BLOCK-START\nn=0\n# EVOLVE-BLOCK-END\necho score: $n\n")
    run = run_with(project, models, change("task.sh", "n=0", "n=4"), shell(scoring(99)), submit())
    assert "Put back: task.sh may change only between" in answers(models)[1] and run.state.best.value == 4


def test_a_new_package_is_kept_whatever_its_name_and_build_products_are_not(project, models):
    project.write("src/a.sh", "echo score: 0\n")
    project.write(".gitignore", "*.c\n*.egg-info\n!\n")
    project.configure(task={"run": "sh src/a.sh", "edit": ["src/"]})
    build = "mkdir src/out src/p.egg-info; touch src/a.c src/out/data.txt src/p.egg-info/PKG-INFO"
    steps = [change("src/build/b.sh", "", "echo score: 5\n"), change("src/b.c", "", "x"), shell(build)]
    run = run_with(project, models, *steps, edit("src/a.sh", "echo score: 0", "sh src/build/b.sh"))
    _, refused, told = answers(models)
    assert "src/b.c would be taken for a build product" in refused and "have it: src/a.c, src/p.egg-info/" in told
    assert run.state.best.value == 5 and re.findall(r"\+\+\+ b/(.*)", diff(run)) == ["src/a.sh", "src/build/b.sh"]


def test_a_restore_that_conflicts_undoes_none_of_the_calls_own_work(project, models):
    steps = [edit("task.sh", "0", "-1"), change("task.sh", "0", "2"), use("restore", iteration=0), submit()]
    run = run_with(project, models, *steps, limits__iterations=2)
    assert "Nothing was changed" in answers(models)[-1] and run.state.best.value == 2


def test_a_call_leaves_the_time_for_its_edit_to_run(project, models):
    project.write("task.sh", "sleep 0.2; echo score: 0\n")
    run = run_with(project, models, change("task.sh", ": 0", ": 2"), Answer("Hm", cut="stall"), limits__time=3)
    assert run.state.best.value == 2


def test_output_and_time_are_bounded(project, models):
    steps = [shell("seq 100000"), shell("yes"), shell("echo begun; sleep 600", seconds=0.3), shell("true", seconds=-1)]
    run_with(project, models, *steps, submit())
    long, flood, slow, wrong = answers(models)
    assert len(long) < 15_000 and all(text in long for text in ("\n1\n2\n", "bytes left out", "\n100000"))
    assert len(flood) < 15_000 and "stopped after printing 50 MB" in flood
    assert "begun\n[It was stopped after 0.3s.]" in slow and "Bad arguments" in wrong


@both
def test_a_submit_waits_for_the_test_beside_it_to_pass(project, models, isolated_claude, backend):
    def attempt(value):
        return together(shell(scoring(value)), shell("grep -q 2 task.sh"), submit(f"Score {value}."))

    run = run_with(project, models, attempt(1), attempt(2), agent__backend=backend)
    assert "Nothing was submitted, since `shell` failed" in answers(models)[0]
    assert (run.state.best.value, len(models.requests)) == (2, 2)


def test_a_trial_finds_a_breached_bound_and_counts_toward_the_limits(project, models):
    project.write("task.sh", "echo size: 1; echo cost_usd: 0.25; echo score: 0\n")
    project.configure(task={"require": ["size <= 5"]})
    steps = [change("task.sh", "size: 1", "size: 9"), use("trial", seconds=1), use("trial"), submit()]
    run = run_with(project, models, *steps, limits__evaluations=3, agent__price={"input": 0, "output": 0})
    assert "failed (failed_checks): task.require asks for size <= 5, and size is 9" in answers(models)[1]
    assert "no room for a trial within limits.evaluations" in answers(models)[2]
    assert (run.summary()["cost_usd"], run.summary()["iterations"][0]["cost_usd"]) == (0.75, 0.5)


def test_a_failed_check_is_repaired(project, models):
    project.configure(task={"checks": "! grep 13 task.sh"}, search={"repairs": 1})
    run = run_with(project, models, edit("task.sh", "0", "13"), edit("task.sh", "13", "12"))
    assert "It failed (failed_checks)" in models.requests[1].text and run.state.best.value == 12


def test_an_earlier_iteration_can_be_read_and_merged_onto_the_best(project, models):
    project.write("task.sh", "a=0\n\n\nb=0\n\n\necho trace $a; echo score: $((b + a * b - a))\n")
    look = [use("read", path="$AUTORESEARCH_HISTORY/0.diff"), shell("cat $AUTORESEARCH_HISTORY/0.log")]
    steps = [edit("task.sh", "a=0", "a=1"), edit("task.sh", "b=0", "b=5"), *look, use("restore", iteration=9)]
    run = run_with(project, models, *steps, together(use("restore", iteration=0), submit()), limits__iterations=3)
    shown, log, missing = answers(models)[-3:]
    assert "+a=1" in shown and "trace 1" in log and "no code from iteration 9" in missing
    assert [each["value"] for each in run.summary()["iterations"]] == [-1, 5, 9]


@both
def test_a_call_that_runs_out_of_time_is_warned_and_keeps_its_edit(project, models, isolated_claude, backend):
    project.write("other.txt", "mine\n")
    steps = [shell(f"{scoring(3)}; rm other.txt; sleep 600"), Answer("Let me think", cut="stall")]
    run = run_with(project, models, *steps, agent__backend=backend, agent__timeout=6 if backend == "claude" else 3)
    assert "call `submit` now" in answers(models)[0]
    assert (run.summary()["calls"][0]["ending"], run.state.best.value) == ("timeout", 3)
    assert run.state.iterations[0].explanation.startswith("Unfinished: the call ran out of time.")


def test_a_provider_that_stays_down_leaves_the_edit_that_was_made(project, models, monkeypatch):
    monkeypatch.setattr(conversation, "PATIENCE_SECONDS", 0)
    run = run_with(project, models, change("task.sh", "0", "2"), Refusal(529, "overloaded_error"), agent__price=PRICE)
    assert (run.state.best.value, run.summary()["calls"][0]["ending"]) == (2, "cut_off")
    assert run.state.cost_usd == pytest.approx(0.1)


def test_one_call_cannot_spend_half_of_the_cap(project, models):
    run = run_with(project, models, change("task.sh", "0", "2"), shell("true"), agent__price=PRICE, limits__cost=1)
    assert run.state.cost_usd == pytest.approx(0.3) and run.state.best.value == 2


def stamped(name, seconds):
    """A line that prints when it began and ended."""
    return f"echo {name} $(date +%s.%N; sleep {seconds}; date +%s.%N)"


def spans(name, texts):
    lines = (line.split() for text in texts for line in text.splitlines() if line.startswith(f"{name} 1"))
    return [(float(began), float(ended)) for _, began, ended in lines]


def test_with_no_spare_core_commands_take_turns_with_measurements_and_waiting_is_free(project, models, monkeypatch):
    monkeypatch.setattr(slots, "share_cores", lambda cores, jobs, spare: ([cores], ()))
    project.write("task.sh", f"{stamped('run', 2.5)}\necho score: 0\n")

    def step(seen):
        if len(seen.body["messages"]) > 1:
            return edit("task.sh", "echo score", f"n={len(models.requests)}; echo score")
        return shell(stamped("command", 0.2))

    limits = {"limits__iterations": "none", "limits__evaluations": 3}
    run = run_with(project, models, step, **limits, search__overlap=True, agent__timeout=2)
    commands = spans("command", answers(models))
    runs = spans("run", (path.read_text() for path in run.folder.path.glob("logs/*.log")))
    assert (len(commands), len(runs)) == (2, 3)
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(sorted(commands + runs)))
    report = run.summary()
    assert [call["ending"] for call in report["calls"]] == ["done", "done"]
    assert report["calls"][1]["waited_seconds"] > 1.8 and report["slot_seconds"]["shell"] >= 0.4


@pytest.mark.skipif(len(slots.usable_cores()) < 2, reason="needs two cores")
def test_spare_cores_have_no_gpu_and_an_exclusive_command_gets_the_slot(project, models, monkeypatch):
    first, second = slots.usable_cores()[:2]
    monkeypatch.setattr(slots, "share_cores", lambda cores, jobs, spare: ([(first,)], (second,)))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    line = 'echo "gpus=$CUDA_VISIBLE_DEVICES;" $(grep Cpus_allowed_list /proc/self/status)'
    run_with(project, models, shell(line), shell(line, exclusive=True), submit())
    spare, exclusive = answers(models)
    assert f"gpus=; Cpus_allowed_list: {second}" in spare and f"gpus=3; Cpus_allowed_list: {first}" in exclusive


def test_a_long_retest_gives_way_to_a_command(project, models, monkeypatch):
    monkeypatch.setattr(slots, "share_cores", lambda cores, jobs, spare: ([cores], ()))
    monkeypatch.setattr(executor, "QUICK_SECONDS", -60)  # so that every retest counts as long
    project.write("task.sh", "n=0\nsleep 0.2; echo score: $((n + AUTORESEARCH_SEED % 1000))\n")

    def first(_):
        time.sleep(2.5)
        return edit("task.sh", "n=0", "n=1")

    def during_a_retest(_):
        seen = len(project.events("evaluation_started"))
        until(lambda: any(each["purpose"] == "retest" for each in project.events("evaluation_started")[seen:]))
        return shell("true")

    settings = {"search__keep": "evidence", "search__overlap": True, "limits__iterations": 2}
    run = run_with(project, models, first, during_a_retest, submit(), **settings)
    assert [each.start.purpose for each in run.state.evaluations if not each.result] == ["retest"]


@pytest.mark.parametrize("moment", ["shell", "trial"])
def test_a_kill_loses_only_the_call_in_flight(project, models, moment):
    project.env |= models.environment(project.root / "home")
    project.configure(agent={"backend": "api"}, limits={"iterations": 2})
    note = change("$AUTORESEARCH_NOTES/notes.md", "", "One was good.")
    stuck = (
        shell("sleep 601")
        if moment == "shell"
        else together(change("task.sh", "echo", "sleep 601; echo"), use("trial"))
    )
    models.steps = [together(note, edit("task.sh", "0", "1")), stuck, edit("task.sh", "1", "2")]
    run = project.spawn("run", prefix=models.offline)
    until(lambda: any(each.info["cmdline"] == ["sleep", "601"] for each in project.processes()))
    run.kill()
    finish(run, -9)
    until(lambda: not project.processes())
    project.cli("resume", prefix=models.offline)
    report = project.report()
    assert [call["ending"] for call in report["calls"]] == ["done", "lost", "done"]
    assert project.outcomes() == ["keep", "keep"] and "One was good." in models.requests[-1].text
