"""Several benchmarks with one goal, bounds relative to the baseline, and ties broken by `prefer`."""

import asyncio
import math
import random

import pytest

import autoresearch
from autoresearch.journal.records import Measurement
from autoresearch.selection.side_metrics import breach_margins, confirmed
from support.reading import task_for

SEARCH = {"search.keep": "evidence", "search.final_runs": 4, "search.seed": 1}


def search(project, baseline, *programs, **settings):
    def agent(request):
        (request.folder / "task.sh").write_text(programs[request.iteration])

    project.write("task.sh", baseline)
    settings = {name.replace("__", "."): value for name, value in settings.items()}
    return autoresearch.start(
        project.path, agent=agent, settings={"limits.iterations": len(programs), **SEARCH, **settings}
    )


def outcomes(run):
    return [each["outcome"] for each in run.summary()["iterations"]]


def timings(parse, dump):
    return f"echo t_parse: {parse} ns; echo t_dump: {dump} ns\n"


def test_every_report_shows_each_benchmark_with_its_unit_and_a_hidden_loss_is_named(project):
    project.configure(task={"metric": "t_*", "goal": "minimize"})
    run = search(project, timings(8000, 500), timings(50, 700), "echo t_parse: 1 ns\n")
    report = run.summary()
    assert outcomes(run) == ["keep", "crash"] and "had t_dump" in report["iterations"][1]["reason"]
    assert report["headline"] == "t_*: 2 µs -> 187 ns, gain 1.813 µs (exact), 10.7 times as fast"
    assert "hides a loss in t_dump (+40.0%)" in " ".join(report["cautions"])
    assert [(each["name"], each["value"], each["unit"]) for each in report["changes"]][1] == ("t_dump", 7e-7, "s")
    views = [run.report("md"), run.report("html"), project.cli("status"), project.cli("show", 0), run.prompt()]
    for view in views:
        assert all(text in " ".join(view.split()) for text in ("700 ns", "+40.0%", "187.1 ns")), view
    assert "000 ns</text>" in run.report("svg") and "t_* (ns)" in run.report("html")


@pytest.mark.parametrize("keep", ["greedy", "evidence"])
def test_a_relative_bound_holds_for_each_benchmark(project, keep):
    project.configure(task={"metric": "t_*", "goal": "minimize", "require": ["t_* <= 1.05x"]})
    run = search(project, timings(8000, 500), timings(50, 700), timings(4000, 525), search__keep=keep)
    assert outcomes(run) == ["failed_checks", "keep"] and run.state.final.established
    assert "t_dump is 700 ns against the baseline's 500 ns" in run.state.iterations[0].verdict.reason


def test_a_slower_machine_breaches_no_bound(project):
    (load := project.outside / "load").write_text("1")
    project.configure(task={"require": ["ms <= 1.05x"]}, sandbox={"read": [str(load)]})

    def program(score, work):
        return f"echo score: {score}; echo ms: $(( {work} * $(cat {load}) + AUTORESEARCH_SEED % 9 ))\n"

    def agent(request):
        load.write_text("2")
        (request.folder / "task.sh").write_text([program(1, 1000), program(2, 1400)][request.iteration])

    project.write("task.sh", program(0, 1000))
    run = autoresearch.start(project.path, agent=agent, settings={"limits.iterations": 2, **SEARCH})
    assert outcomes(run) == ["keep", "failed_checks"]


def test_the_final_runs_find_a_breach_that_the_search_missed(project):
    project.configure(task={"require": ["ms <= 1.05x"], "cache": ["cache/"]})
    program = "echo score: {}; [ -e cache/warm ] && echo ms: 100 || echo ms: {}; touch cache/warm\n"
    run = search(project, program.format(0, 100), program.format(1, 140))
    assert outcomes(run) == ["keep"]
    assert "not established: ms is 1.4 times the baseline's" in run.summary()["headline"]


@pytest.mark.parametrize(("slowdown", "least", "most"), [(1.0, 0, 0.03), (1.4, 0.9, 1)])
def test_under_heavy_noise_few_sound_edits_are_refused_and_few_breaches_pass(slowdown, least, most):
    margins, rng = breach_margins(task_for(require=["t_* <= 1.05x"])), random.Random(7)

    def run(first, level):
        times = {f"t_{n}": level * (first if n == 0 else 1) * math.exp(rng.gauss(0, 0.1)) for n in range(8)}
        return Measurement(value=1, tracked={"t_*": times})

    async def pair():
        return run(slowdown, level := rng.uniform(1, 2)), run(1, level)

    async def is_refused():
        suspects = {name: each for name, each in margins(run(slowdown, 1.2), run(1, 1)).items() if each > 0}
        return bool(await confirmed(suspects, margins, pair, 20))

    assert least <= sum(asyncio.run(is_refused()) for _ in range(200)) / 200 <= most


@pytest.mark.parametrize("keep", ["greedy", "evidence"])
def test_prefer_keeps_the_same_score_in_less_time_and_nothing_worse(project, keep):
    project.configure(task={"prefer": ["minimize @wall"]})
    programs = ["sleep 0.3; echo score: 5\n", "echo score: 4\n", "true; echo score: 5\n"]
    run = search(project, "sleep 0.12; echo score: 5\n", *programs, search__keep=keep, search__final_runs=5)
    assert outcomes(run) == ["discard", "discard", "keep"]
    assert "; @wall: " in run.summary()["headline"] and "(better in @wall)" in run.report("md")


def test_with_a_noisy_metric_prefer_decides_what_the_metric_cannot(project):
    project.configure(task={"prefer": ["minimize size"]})
    program = "echo score: $((AUTORESEARCH_SEED % 7 + {})); echo size: {}\n"
    kept = []
    for size, gain in (50, 0), (200, 0), (50, -100), (200, 100):
        run = search(project, program.format(0, 100), program.format(gain, size) + "true\n", search__final_runs=0)
        kept.append(run.state.changed)
    assert kept == [True, False, False, True]


@pytest.mark.parametrize(
    "task",
    [
        {"metric": "@time"},
        {"prefer": ["@wall"]},
        {"require": ["a == 1x"]},
        {"require": ["@rss < 1GB"]},
        {"require": ["@wall < 1m"]},
    ],
)
def test_a_wrong_setting_is_refused_before_anything_runs(project, task):
    project.configure(task=task)
    with pytest.raises(autoresearch.UsageError, match=r"write one like|the harness measures"):
        autoresearch.start(project.path)
