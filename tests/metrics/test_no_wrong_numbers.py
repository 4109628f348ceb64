"""Output that could be misread gives the right number, or a refusal that says how to get it."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoresearch.metrics.values import NoValue
from support.reading import problem, read, read_file


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ("Test: [19/19] score: 90.0 ( 61.0)", 61),
        ("score: 0.91 (91.0%)", 0.91),
        ("score: 0.91 (910/1000)", 0.91),
        ("score=0.42 ms/step=12", 0.42),
        ("score: 0.42 min loss: 0.40", 0.42),
        ("score: 0.42 ms per step: 12", 0.42),
        ("score: 12 ms loss: 0.4", 0.012),
        ("score: 12 ± 3 ms", 0.012),
        ("score: 1,895.50 ns/iter (+/- 97.70)", 1.8955e-6),
        ("score: 1,234,567", 1234567),
        ("step 5: score 1.47, lr 0.1", 1.47),
        ("The score is 0.5.", 0.5),
        ("score: 0.5\nscore 3 times in a row\nscore did not improve from 0.7", 0.5),
        ("score: 0.910\nwandb:   score 0.91032", 0.91),
        ("test score: 0.9\nbest score 0.95", 0.9),
        ("[score=0.910]\n│ score │ 0.9437 │", 0.9437),
        ("[score=0.910]\n     score        0.9437", 0.9437),
        ("score: 0.5\nINFO  done, score:   log.py:7\n      0.6 lr: 1", 0.6),
        ("[train] step 1 score: 0.5\n[train] step 2 score: 0.6\nFinal score: 0.9", 0.9),
        ("ckpt_1 score: 1\nckpt_2 score: 2", 2),
        ("trial1 score: 1\ntrial2 score: 2\ntrial3 score: 3", 3),
        ("score: 1 min, 2 s", 62),
        ("score: 1min 23s", 83),
        ("score: 1 hour and 5 minutes", 3900),
        ("score: 12 [ms]", 0.012),
        ("score: 0.5, 12.5 ms", 0.5),
        ("score: 0.5\nScore: 100%|\u2588\u2588| 10/10 [00:01]", 0.5),
        ("[19/19] score: 90.0 (avg: 61.0)", 61),
        ("@wall: 3 score: 1", 1),
    ],
)
def test_it_is_read_right(output, value):
    assert read(output).result() == value


@pytest.mark.parametrize(
    ("output", "values"),
    [
        ("score: 90.0 (61.0)", [90, 61]),
        ("[ 10/19] score: 90.0 ( 61.0)", [90, 61]),
        ("[train] epoch 1 score: 0.9\n[val] epoch 1 score: 0.8", [0.9, 0.8]),
        ("Train loss: 1 score: 0.9 | Test loss: 2 score: 0.8", [0.9, 0.8]),
        ("cifar10: score=0.9\ncifar100: score=0.7", [0.9, 0.7]),
        ("squad (n=5): score=0.9\ntrivia (n=7): score=0.7", [0.9, 0.7]),
        ("score: 0.5\nfinal score 0.75", [0.5, 0.75]),
        ("score 0.25 top-5 score: 7", [0.25]),
        ("Epoch [10/10] Step [5/100] score: 0.9 (0.61)", [0.9, 0.61]),
        ("Epoch [10/10] score: 0.91 (0.02)", [0.91, 0.02]),
        ("score: 90.0 (avg 61.0)", [90, 61]),
        ("score: 0.9 [0.61]", [0.9, 0.61]),
        ("score: 0.5 -> 0.4", [0.5, 0.4]),
        ("loss, score: 0.3, 0.9", [0.3, 0.9]),
        ("score: 0.9 0.8", [0.9, 0.8]),
        ("[100]\tvalid_0's score: 0.91\ttraining's score: 0.99", [0.91, 0.99]),
        ("Fold 0 score: 0.5\nFold 1 score: 0.7\nMean score: 0.6", [0.7]),
        ("score after 10 epochs was about 0.75", [10, 0.75]),
    ],
)
def test_it_is_refused_with_a_setting_for_each_candidate_that_works(output, values):
    patterns = re.findall("metric_pattern = '([^']*)'", problem(output))
    assert [read(output, metric_pattern=pattern).result() for pattern in patterns] == values


@pytest.mark.parametrize(
    "output",
    [
        "Train:\n  score: 0.9\nTest:\n  loss: 1\n  score: 0.8",
        '{"split": "train", "score": 0.9}\n{"split": "val", "score": 0.8}',
        "score: 0.5\n│ score │ 0.9 │ 0.8 │",
        "score: 0.5\n| loss | score |\n| 1 | 0.9 |",
        "score: 0.5\nscore:\nnot yet",
        "|a|0|acc|1|\n| |0|score|0.3|\n|b|0|acc|1|\n| |0|score|0.4|",
        "score: 1.5 million",
        "score: 1 day, 2:03:04",
        "score: 45 of 50",
        "score: 0.9\nscore: failed",
        "score:\n10 epochs done",
        "Validation\nscore: 0.5\nTraining\nscore: 0.9",
        "score: 0.5 (val)\nscore: 0.9 (train)",
        "score: 1 305 MB of 2 GB",
    ],
)
def test_other_doubts_are_refused(output):
    assert "score" in problem(output)


@pytest.mark.parametrize(
    ("first", "later", "value"),
    [
        ("score: 900Mi/s", "score: 1.5Gi/s", 1536),
        ("score: 900 MB", "score: 1.2 GB", 1200),
        ("score: 900 MiB/s", "score: 1 GiB/s", 1024),
        ("score: 900 mb", "score: 1.2 gb", 1200),
        ("score: 900 megabytes", "score: 1.2 gigabytes", 1200),
        ("score: 900 mJ", "score: 1.2 J", 1200),
        ("score: 900 K", "score: 1.1 M", 1100),
        ("score: 900 MFLOPS", "score: 2 GFLOPS", 2000),
        ("score: 900k/s", "score: 1.5M/s", 1.5e6),
        ("score (ms): 12", "score (us): 900", 0.9),
        ("score: 1.1 us", "score: 900 ns", 9e-7),
    ],
)
def test_a_later_value_is_put_in_the_baselines_unit(first, later, value):
    assert read(later, baseline=read(first)).result() == value


@pytest.mark.parametrize(
    ("first", "later"), [("91%", "0.92"), ("5", "5 ms"), ("3 it/s", "2 s/it"), ("5 MB", "5 MB/s"), ("2x", "2")]
)
def test_a_unit_that_changes_to_another_kind_fails(first, later):
    assert "the baseline printed it" in problem(f"score: {later}", baseline=read(f"score: {first}"))


def test_a_wildcard_is_the_geometric_mean_of_the_baselines_benchmarks():
    first = read("t_a: 2 ms\nt_b: 8000 us\nother: 5", metric="t_*")
    assert first.shown() == "4 ms"
    assert read("t_a: 1 ms\nt_b: 4 ms\nt_new: 1 ns", baseline=first, metric="t_*").shown() == "2 ms"
    assert "had t_b, and this run does not" in problem("t_a: 1 ms", baseline=first, metric="t_*")
    assert "above zero" in problem("t_a: 0\nt_b: 1", metric="t_*")
    assert "narrow it" in problem("t_a: 1 ms\nt_b: 1 MB", metric="t_*")
    assert read_file("m.csv", "name,value\nt_a,2\nt_b,8\n", metric="t_*").result() == 4
    assert read_file("m.json", '{"t": [2, 8], "u": [1, 2]}', metric="t.*").result() == 4


def test_benchmarks_of_one_name_are_told_apart_and_repeats_give_their_median():
    rows = "pkg: m/a\n" + "".join(f"BenchmarkP-2 9 {time} ns/op\n" for time in (99, 100, 900))
    assert read(f"{rows}pkg: m/b\nBenchmarkP-2 9 400 ns/op", metric="*.ns/op").result() == 200
    cargo = "test p ... bench: 100 ns/iter (+/- 1)\ntest p ... bench: 400 ns/iter (+/- 1)"
    assert read(cargo, metric="*.bench").shown() == "200 ns/iter"


def test_every_benchmark_is_found_in_a_flood():
    flood = "x" * 99 + "\n"
    rows = "BenchmarkA-2 10 100 ns/op\n", "BenchmarkB-2 10 400 ns/op\n"
    assert read((flood * 4000).join(["", *rows, ""]), metric="*.ns/op").result() == 200


@pytest.mark.parametrize(
    ("output", "bound", "holds"),
    [
        ("mem: 1.5 GB", "mem <= 2GB", True),
        ("mem: 2100 MB", "mem <= 2GB", False),
        ("mem: 2100 MB", "mem <= 2GiB", True),
        ("mem: 2100 MB", "mem <= 2200", True),
        ("vram_mb: 2100", "vram_mb <= 2 GB", False),
        ("mem: 2100 MB", "mem <= 2G", False),
        ("mem: 1900 MB", "mem <= 2gb", True),
        ("BenchmarkA 9 150 ns/op", "*.ns/op <= 200ns", True),
        ("mem: 5", "mem <= 2GB", False),
        ("t_a: 900 us\nt_b: 2 ms", "t_* < 1.5ms", False),
        ("t_a: 900 us\nt_b: 1 ms", "t_* < 1.5ms", True),
    ],
)
def test_a_bound_takes_a_unit_and_a_wildcard(output, bound, holds):
    assert (read(f"score: 1\n{output}", require=[bound]).breach() is None) == holds


# Each line is made from a known number, with every part that the manual's grammar allows, and near misses of them.
DIGITS = st.sampled_from(["{:.3f}", "{:.6e}", "{:,.2f}", "{:.0f}", "{:,.0f}", "{:_.0f}", "{:+.2f}", "{:g}"])
SPELLINGS = st.sampled_from([str, str, str, lambda text: text.translate(str.maketrans(",.", ".,")).replace(".", " ")])
BEFORE = [
    "",
    "epoch 3 ",
    "INFO:root:",
    "12:00:01 | ",
    "loss=0.25, ",
    "[3/7] ",
    "took 5 ms ",
    "best_score: 7 ",
    "Final ",
]
FORMS = [
    *("score: {}", "SCORE={}", "score {}", "score is {}", "'score': {}", "score: tensor({})", "**score**: {}"),
    *("\n| score | {} |", "\n   score     {}", "score:\n   {}", "score ~ {}", "score => {}", "score: [{}, 7]"),
]
UNITS = {"": 1, "%": 1, "x": 1, " ms": 1e-3, "us": 1e-6, " ns/op": 1e-9, "k": 1e3, "M/s": 1e6, " MB": 1, " s": 1}
AFTER = [
    *("", ".", ", lr: 7", " ms/step=7", " min loss: 7", " (7)", " ± 7", " | best score: 7", "/7", " x 10^7"),
    *(" sec per epoch: 7", " top-5 score: 7", " score_std=7", " (best 7)", "-7"),
]


@settings(derandomize=True, max_examples=600, deadline=None, database=None)
@given(st.floats(-1e7, 1e7), DIGITS, SPELLINGS, *map(st.sampled_from, (BEFORE, FORMS, list(UNITS), AFTER)))
def test_no_line_is_read_as_a_wrong_number(number, digits, spell, before, form, unit, after):
    text = digits.format(number)
    line = before + form.format(spell(text) + unit + after * form.endswith("{}"))
    try:
        found = read(line).result()
    except NoValue:
        return
    assert found == pytest.approx(float(text.replace(",", "")) * UNITS[unit], rel=1e-12, abs=0), line
