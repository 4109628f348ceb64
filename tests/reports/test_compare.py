import json

import pytest

from autoresearch.reports.compare import compare
from autoresearch.reports.formats import render
from autoresearch.reports.results_tsv import read_results
from support.journals import Story, short_run


def run(name, value, group=None, task=None, **final):
    return Story(name=name, group=group, task=task).baseline(0.5).iterate("keep", value).end(value=value, **final).state


def repeats(name, values):
    return [run(f"{name}-{place}", value, group=name) for place, value in enumerate(values)]


def compared(*runs):
    return json.loads(compare(runs, "json"))


def test_a_group_has_the_t_interval_of_its_runs():
    (group,) = compared(*repeats("a", [0.90, 0.91, 0.92]))["groups"]
    assert (group["name"], group["runs"]) == ("a (3 runs)", ["a-0", "a-1", "a-2"])
    assert (group["low"], group["value"], group["high"]) == pytest.approx((0.88516, 0.91, 0.93484), abs=1e-5)


def test_a_difference_is_weighed_against_the_noise():
    runs = repeats("near", [0.89, 0.90, 0.92]) + repeats("far", [0.6, 0.61, 0.62]) + repeats("top", [0.9, 0.91, 0.92])
    near, far = (line for line in compare(runs, "md").splitlines() if "ahead" in line)
    assert "top (3 runs) is ahead of near (3 runs) by 0.00667, which is within the noise" in near
    assert "beyond the noise" in far


def test_single_runs_with_no_interval_are_not_told_apart():
    (difference,) = compared(run("a", 0.9), run("b", 0.8))["differences"]
    assert difference["within_noise"] is None


def test_lower_leads_where_lower_is_better():
    runs = [run(name, value, task={"goal": "minimize"}) for name, value in [("a", 0.4), ("b", 0.3)]]
    assert [group["name"] for group in compared(*runs)["groups"]] == ["b", "a"]


@pytest.mark.parametrize("task", [{"metric": "f1"}, {"goal": "minimize"}])
def test_different_metrics_are_not_ranked(task):
    runs = [run("a", 0.6), run("b", 0.9, task=task)]
    report = compared(*runs)
    assert (report["ranked"], report["differences"]) == (False, [])
    assert "not ranked" in compare(runs, "html")


def test_test_scores_are_used_only_when_every_run_has_one():
    tested = [run(name, 0.9, test=score, baseline_test=0.5) for name, score in [("a", 0.8), ("b", 0.7)]]
    assert [group["value"] for group in compared(*tested)["groups"]] == [0.8, 0.7]
    assert [group["value"] for group in compared(tested[0], run("c", 0.85))["groups"]] == [0.9, 0.85]


def test_a_table_a_run_and_a_run_with_no_result_compare_together(tmp_path):
    (path := tmp_path / "old.tsv").write_text(render(None, short_run().state, "tsv"))
    report = compared(Story(name="empty").state, run("a", 0.9), read_results(path))
    assert [(group["name"], group["value"]) for group in report["groups"]] == [
        ("old", 0.93),
        ("a", 0.9),
        ("empty", None),
    ]
    assert "likely flattering: old." in report["notes"][0]


def test_a_run_named_twice_counts_once_and_namesakes_are_told_apart():
    first, namesake = run("a", 0.9, group="g"), run("a", 0.8)
    assert [group["runs"] for group in compared(first, first, namesake)["groups"]] == [["a (1)"], ["a (2)"]]
    assert first.name == "a"
