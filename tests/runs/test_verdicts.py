"""Real runs whose verdict could easily be wrong. The agent writes each of a list of programs in turn."""

import json
import sys

import pytest

import autoresearch
from autoresearch.journal.events import Judged

FIXED = "import random\nrandom.seed(42)\n"
OURS = "import os, random\nrandom.seed(int(os.environ['AUTORESEARCH_SEED']))\n"


def scores(mean, deviation=0.01):
    return f"print('score:', random.gauss({mean}, {deviation}))\n"


def search(project, baseline, *edits, on_event=None, **settings):
    def agent(request):
        if request.role == "propose":
            (request.folder / "train.py").write_text(edits[request.iteration])
        return autoresearch.Reply("An edit", cost_usd=0.0)

    project.write("train.py", baseline)
    project.configure(task={"run": f"{sys.executable} -S train.py", "edit": ["train.py"]}, search=None)
    settings = {"limits.iterations": len(edits), "search.seed": 1, "search.final_runs": 5, **settings}
    return autoresearch.start(project.path, agent=agent, settings=settings, on_event=on_event).summary()


@pytest.mark.parametrize("seeding", [FIXED, "import random\nrandom = random.Random(0)\n"], ids=["global", "local"])
def test_a_script_with_a_fixed_seed_can_establish_a_gain(project, seeding):
    report = search(project, seeding + scores(0.8), seeding + scores(0.9))
    final = report["final"]
    assert final["established"] and final["low"] < final["high"] and final["gain"]["value"] == pytest.approx(0.1)
    assert (project.path / "train.py").read_text() == seeding + scores(0.8)


def test_luck_under_a_fixed_seed_is_no_gain_whatever_other_files_say(project):
    project.write("old/sweep.py", '"""Reads AUTORESEARCH_SEED."""\n')
    edits = [f"{FIXED}[random.random() for _ in range({draws})]\n{scores(0.8)}" for draws in range(1, 7)]
    report = search(project, FIXED + scores(0.8), *edits)
    assert report["best"]["edits"] and not report["final"]["established"]


def test_pinning_a_lucky_seed_is_no_gain(project):
    lucky = f"{OURS}random.seed(2)\n{scores(0, 1)}"  # its first draw is about 2.3
    report = search(project, OURS + scores(0, 1), lucky, **{"search.keep": "greedy", "search.final_runs": 12})
    final = report["final"]
    assert report["best"]["edits"] == [0] and final["low"] < final["high"] and not final["established"]


def test_a_seed_in_a_file_that_never_runs_changes_nothing(project):
    project.write("tests/test_x.py", FIXED)
    report = search(project, "print('score: 1')", "print('score: 2')")
    assert report["headline"] == "score: 1 -> 2, gain 1 (exact)"


def test_a_benchmark_that_needs_its_seed_is_measured_as_it_is_written(project):
    checked = f"{FIXED}assert random.randrange(10**9) == 686579303\nrandom = random.Random()\n"
    final = search(project, checked + scores(1), checked + scores(2))["final"]
    assert final["established"] and "seed luck was not measured" in final["note"]


def test_checks_with_answers_for_one_seed_do_not_stop_it_from_being_varied(project):
    code = f"{FIXED}DRAW = random.random()\n"
    settings = {"task.checks": f"{sys.executable} -S -c 'import train; assert round(train.DRAW, 3) == 0.639'"}
    final = search(project, code + scores(1), code + scores(2), **settings)["final"]
    assert final["established"] and final["low"] < final["high"]


def test_a_result_that_fails_in_some_final_runs_says_so_in_the_headline(project):
    flaky = f"{OURS}assert random.random() < 0.7\n{scores(2)}"
    report = search(project, OURS + scores(1), flaky, **{"search.keep": "greedy", "search.final_runs": 10})
    assert not report["final"]["established"] and report["headline"].endswith("of 10 final runs failed")


def test_a_change_to_an_input_is_named_and_is_no_gain(project):
    def change_the_data(event, state):
        if isinstance(event, Judged) and event.iteration == 0:
            project.write("data/level", "50")

    project.write(".gitignore", "data/\n")
    project.write("data/level", "1")
    code = "print('score:', float(open('data/level').read()) + {})\n"
    report = search(project, code.format(0), code.format(0.5), code.format(0.5) + "idle = 1", on_event=change_the_data)
    assert "These inputs changed during the run: data." in report["cautions"]
    assert (report["final"]["baseline"], report["final"]["value"]) == (50, 50.5)


def test_try_keeps_a_gain_made_on_a_machine_that_has_slowed_and_can_measure_it_again(project):
    (load := project.root / "load").write_text("1")
    timing = f"{OURS}print('seconds:', {{}} * float(open('{load}').read()) * random.gauss(1, 0.01))\n"
    task = {"run": f"{sys.executable} -S train.py", "edit": ["train.py"], "metric": "seconds", "goal": "minimize"}
    project.configure(task=task, search=None, sandbox={"read": [str(load)]})
    project.write("train.py", timing.format(1))
    project.cli("run", "--manual", "--set", "search.final_runs=4")
    assert json.loads(project.cli("try", "-m", "Nothing yet", "--json"))["iteration"] is None

    load.write_text("1.5")
    project.write("train.py", timing.format(0.8))
    first, again = (json.loads(project.cli("try", "-m", "Faster", "--json")) for _ in range(2))
    assert [(each["iteration"], each["outcome"]) for each in (first, again)] == [(0, "keep")] * 2
    assert first["value"] != again["value"] and "measured again" in again["reason"]
    assert "times as fast" in project.cli("stop")
    assert project.report()["final"]["ratio"]["value"] == pytest.approx(1.25, rel=0.05)
    assert len(project.report()["iterations"]) == 1


@pytest.mark.parametrize("labels", ["import data; test = data.TEST", "test = eval(open('test_rows').read())"])
def test_varying_the_seed_of_a_split_does_not_leak_the_test_rows(project, labels):
    """The edit remembers its training rows, which is worth nothing unless the scorer asks about them."""
    split = (
        "import random\nrandom.seed(0)\nROWS = random.sample(range(400), 400)\nTRAIN, TEST = ROWS[:300], ROWS[300:]\n"
    )
    exec(split, names := {})
    project.write("data.py", split)
    project.write("test_rows", repr(names["TEST"]))
    read = "import os; known = eval(open(os.environ['AUTORESEARCH_OUT'] + '/known').read())"
    project.write("score.py", f"{labels}\n{read}\nprint('score:', sum(row in known for row in test) / len(test))")
    write = "import data, os\nopen(os.environ['AUTORESEARCH_OUT'] + '/known', 'w').write(repr({}))"
    settings = {"task.score": f"{sys.executable} -S score.py"}
    report = search(project, write.format("[]"), write.format(f"data.TRAIN + {names['TEST'][:1]}"), **settings)
    assert report["best"]["edits"] == [0]
    assert report["final"]["value"] <= 0.01 and not report["final"]["established"]


def test_a_lucky_local_seed_is_varied_though_other_noise_moves_the_values(project):
    code = OURS + "START = {}\nprint('score:', random.Random(START).gauss(0, 1) + random.gauss(0, 0.001))\n"
    report = search(project, code.format(1), code.format(2) + "idle = 1")
    assert report["best"]["edits"] == [0] and not report["final"]["established"]


def test_final_runs_that_cost_money_stay_few(project):
    paid = OURS + "print('cost_usd: 0.1')\n"
    report = search(project, paid + scores(1), paid + scores(2), **{"search.final_runs": "auto"})
    assert (report["final"]["runs"], report["cost_usd"]) == (3, pytest.approx(0.9))


@pytest.mark.parametrize("keep", ["evidence", "greedy"])
def test_try_gives_an_edit_that_crashed_another_chance_also_after_an_input_has_changed(project, keep):
    project.write(".gitignore", "data/\n")
    project.write("data/other", "")
    project.configure(search={"keep": keep})
    project.cli("run", "--manual")
    project.write("task.sh", "cat data/score")
    assert json.loads(project.cli("try", "-m", "Read it", "--json"))["outcome"] == "crash"
    project.write("data/score", "score: 7")
    again = json.loads(project.cli("try", "-m", "Read it", "--json"))
    assert (again["iteration"], again["outcome"], again["value"]) == (0, "keep", 7)
    assert project.report()["best"]["value"] == 7 and all(each.result for each in project.load().state.evaluations)
