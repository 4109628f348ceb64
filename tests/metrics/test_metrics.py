import json
import math
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoresearch.journal.records import Measurement
from autoresearch.metrics.values import NoValue
from support.reading import Read, problem, read, reader_for

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


READABLE = [
    ("score: 0.5\nbest_score: 0.9\n42", 0.5),
    ("score: 0.5\nbest score: 0.9\ntrain/score: 1\nval.score=2\nf1-score: 3\nscores: 4\nscore_std: 5", 0.5),
    ("score: 0.5\nFinal score: 0.9", 0.9),
    ("Test score: 0.9", 0.9),
    ("score: 0.5 | Top-5 score: 1\nf1 score: 2\nclass 3 score: 3\n[train] score: 4\nbest-so-far score: 5", 0.5),
    ("score: 0.1\nepoch1 score: 0.2\ntook 3 s score: 0.3\n12:00:01 INFO score: 0.9", 0.9),
    ("score=0.91", 0.91),
    ("METRIC score=0.91", 0.91),
    ("SCORE:      0.91\r\n", 0.91),
    ("\ufeffscore: 0.91", 0.91),
    ("Final score value = 1.5", 1.5),
    ("Score: 1.5x", 1.5),
    ("**score**: 0.91", 0.91),
    ("The score: 0.91.", 0.91),
    ("evaluating...score: 0.91", 0.91),
    ("\x1b[1;32mscore\x1b[0m: \x1b[36m0.91\x1b[0m", 0.91),
    ("[2027-01-02 14:03:11,123][__main__][INFO] - score: 0.91", 0.91),
    ("INFO:root:score: 0.91", 0.91),
    ("100%|████| 50/50 [00:01<00:00, 41.2it/s, loss=0.2, score=0.91]", 0.91),
    ("\rstep 00012 (1.2%) | score: 3.21 | dt: 120ms\rstep 00013 (1.3%) | score: 3.2 | dt: 121ms   ", 3.2),
    ("score: 1e-3", 0.001),
    ("score: -4", -4),
    ("score: \u22124", -4),
    ("score: +.5", 0.5),
    ("score: 0", 0),
    ("score: 1_000_000", 1e6),
    ("score: 1.5M", 1.5e6),
    ("score: 91.2%", 91.2),
    ("score (%): 91.2", 91.2),
    ("score: 0.91±0.02", 0.91),
    ("score: 0.91 +/- 0.02", 0.91),
    ("score=0.91,loss=2", 0.91),
    ("score: 0.91 128", 0.91),
    ("score: 0.91 s: 3", 0.91),
    ("score: tensor(0.91, device='cuda:0')", 0.91),
    ("score: tensor([0.91])", 0.91),
    ("score: tensor(1.)", 1),
    ("score: np.float64(0.91)", 0.91),
    ("score: tf.Tensor(0.91, shape=(), dtype=float32)", 0.91),
    ("{'loss': 1.0, 'score': np.float32(0.91)}", 0.91),
    ("{'score': '0.91', 'best': {'score': 0.99}, 'my score': 3}", 0.91),
    ('{"score": 0.91, "note": "score: 99", "best": {"score": 0.99}}', 0.91),
    ('INFO {"metrics": {"score": 0.91}}', 0.91),
    ('{"score":0.91,"1st":2}', 0.91),
    ('{\n  "score": 0.91,\n  "n": 2\n}', 0.91),
    ('{\n  "score": 0.91,\n  "best": {\n    "all": [{}],\n    "score": 1\n  }\n}', 0.91),
    ("score: 0.5\nconfig: {'cut': 'short...\nscore: 0.91", 0.91),
    ("score: nan\nscore: 0.91", 0.91),
    ("score: 0.91\nscore: information follows\nif score == 5:", 0.91),
    ("score: 900 ns", 9e-7),
    ("score: 1.1µs", 1.1e-6),
    ("score: 1m30.5s", 90.5),
    ('{"score": 0.91, "error": null}', 0.91),
    ('{"score": 0.91, "error": 0.09}', 0.91),
    ('{"score": 0.91}\n{"level": "warning", "error": "upload skipped"}', 0.91),
]


@pytest.mark.parametrize(("output", "value"), READABLE)
def test_reads_as_a_person_would(output, value):
    assert read(output).result() == value
    assert read(output, chunk=1).result() == value


@pytest.mark.parametrize(
    ("printed", "cause"),
    [
        ("0,91", "'0,91', has a comma"),
        ("1,234", "'1,234', has a comma"),
        ("1.234,5", "has a comma"),
        ("1 234", "in groups"),
        ("1'234.5", "in groups"),
        ("45/50", "fraction"),
        ("1.2.3", "not a plain number"),
        ("01:23", "not a plain number"),
        ("2 min 30", "not a plain number"),
        ("0x1F", "not a plain number"),
        ("5m", "two meanings"),
        ("[0.9, 0.8]", "list"),
        ("(0.9, 0.8)", "list"),
        ("0.125-", "not a plain number"),
        ("None", "not a number"),
        ("nan", "is nan"),
        ("tensor(-inf)", "is -inf"),
        ("1e999", "is inf"),
    ],
)
def test_a_doubtful_last_value_is_refused_and_no_earlier_one_is_used(printed, cause):
    assert cause in problem(f"score: 0.5\nscore: {printed}\n")


@pytest.mark.parametrize("value", ["NaN", "Infinity", "null", "[1, 2]", '"0,91"'])
def test_so_is_one_in_json(value):
    assert "the last value of score" in problem(f'{{"score": 0.5}}\n{{"score": {value}}}')


def test_a_missing_metric_lists_the_names_seen():
    assert "names seen: train/score, Accuracy" in problem("train/score: 1\nAccuracy = 2\nscore 3 times")


def test_two_candidates_are_not_chosen_between():
    output = "train score: 0.99, test score: 0.9"
    assert "'train score' or 'test score'" in problem(output)
    assert read(output, metric="test score").result() == 0.9
    nested = '{"train": {"score": 1}, "val": {"score": 2}}'
    assert "could be" in problem(nested)
    assert read(nested, metric="val.score").result() == 2


@pytest.mark.parametrize(
    "name", ["train/acc", "pass@1", "metrics/mAP50-95(B)", "Tokens per second", "Précision", "5-fold"]
)
def test_any_name_can_be_the_metric(name):
    assert read(f"step 3 {name.upper()}: 2.5, other: 1", metric=name).result() == 2.5


def test_a_name_that_ends_in_a_unit_keeps_it():
    assert read("latency_ms: 1.5 s", metric="latency_ms").result() == 1500
    assert read("latency (ms): 12", metric="latency").result() == 12


def test_an_error_key_fails_a_result():
    assert "boom" in problem('{"score": 0.0, "error": "boom"}')
    assert "boom" in problem('{"error": "boom"}')
    assert "reports an error" in problem('{"combined_score": 0.0, "error": 0.0}', metric="combined_score")
    assert read('{"score": 0, "error": "retrying"}\n{"score": 2}').result() == 2


def test_karpathys_output():
    steps = "".join(f"\rstep {n:05} ({n}.0%) | loss: {9 - n}.5 | tok/sec: 1,234,567 | epoch: 1    " for n in range(5))
    values = read(
        f"{steps}\n---\nval_bpb:          0.997900\npeak_vram_mb:     45060.2\n", metric="val_bpb", curve="loss"
    )
    assert values.result() == 0.9979
    assert values.others == {"loss": 5.5, "tok/sec": 1234567, "epoch": 1, "peak_vram_mb": 45060.2}
    assert [value for _, value in values.curve.points] == [9.5, 8.5, 7.5, 6.5, 5.5]


@pytest.mark.parametrize(
    ("pattern", "output", "value"),
    [
        (r"time:\s+\[\S+ \S+ ([\d.]+ \S+)", "fib  time:   [880 ns 900 ns 910 ns]", 9e-7),
        (r"took ([\d.]+) (ns|µs|ms)", "took 1.1 µs", 1.1e-6),
        (r"took ([\d.]+) (?:ns|us)/op", "took 900 ns/op", 9e-7),
        (r"took ([\d.]+) \w+ each", "took 3 ms each", 0.003),
        (r"took ([\d.]+)", "took 900ns", 9e-7),
        (r"took ([\d.]+)", "took 1e-3", 0.001),
        (r"took ([\d.]+) ms", "took 12.5 ms", 12.5),
        (r"^real\s+(\S+)$", "real\t1m2.5s\r\n", 62.5),
        (r"passed (\d+)/\d+", "passed 3/50\npassed 45/50\nscore: 7", 45),
        (r"a (\d+)|b (\d+)", "b 4", 4),
    ],
)
def test_patterns(pattern, output, value):
    assert read(output, metric_pattern=pattern).result() == value


def test_a_pattern_does_not_hide_a_comma_or_a_word():
    assert "has a comma" in problem("took 1,234", metric_pattern=r"took (\d+)")
    assert "'ages', is not a number" in problem("took ages", metric_pattern=r"took (\w+)")


def test_streams_are_not_spliced():
    reader = reader_for()
    for source, data in ("stdout", b"score: 0."), ("stderr", b"123 warnings\nbest_"), ("stdout", b"5\n"):
        reader.feed(source, data, 0.0)
    reader.finish()
    assert Read(reader).result() == 0.5


@pytest.mark.parametrize("closing", [b"\n", b"\r100% score=0.8\n"])
def test_a_bar_on_stderr_loses_to_the_result_printed_after_it(closing):
    reader = reader_for()
    reader.feed("stderr", b"\r90% score=0.8", 5.0)
    reader.feed("stdout", b"score: 0.9\n", 6.0)
    reader.feed("stderr", closing, 6.001)
    reader.finish()
    assert Read(reader).result() == 0.9


@pytest.mark.parametrize(
    "noise",
    [b"x" * 99 + b"\n", b"\xff\xfe\x00", b"y", b"\rloss: 1", b"best_score: 9\n", b"best score: 9\n", b"k=1, "],
)
@pytest.mark.parametrize("pattern", [None, r"\bSCORE: (\S+)"])
def test_the_metric_is_found_in_the_middle_of_a_flood(noise, pattern):
    flood = noise * (400_000 // len(noise))
    values = read(flood + b" SCORE: 0.5 vram: 3\n" + flood + b"\nlast: 2", require=["vram < 4"], metric_pattern=pattern)
    assert (values.result(), values.breach(), values.others["last"]) == (0.5, None, 2)


def test_memory_is_bounded():
    reader = reader_for()
    tracemalloc.start()
    for number in range(400):
        reader.feed("stdout", b"z" * 65536, 0.0)
        reader.feed("stderr", f"name{number}: 1\nscore: {number}\n".encode(), 0.0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    reader.finish()
    assert peak < 2_000_000
    assert Read(reader).result() == 399
    assert len(Read(reader).others) < 50 and "name399" in Read(reader).others


@pytest.mark.parametrize(
    ("values", "diverged"),
    [
        ("2 1 nan nan nan", True),
        ("2 inf inf inf", True),
        ("nan nan nan nan", False),
        ("inf inf inf inf", False),
        ("2 nan 1 inf inf 1 nan", False),
    ],
)
def test_divergence(values, diverged):
    assert read("".join(f"score: {value}\n" for value in values.split())).trace.diverged == diverged


finite = st.floats(-1e100, 1e100)
forms = st.sampled_from(["score: {!r}", "METRIC Score={!r}", '{{"score": {!r}}}', "x | score: tensor({!r}) | y: 1"])
chatter = st.text("ab1.,:= \t\r\x00\x1bé█'\"")


@seeded
@given(st.lists(st.tuples(chatter, forms, finite), min_size=1, max_size=8), st.integers(1, 40))
def test_the_last_value_wins_however_the_stream_is_cut(lines, chunk):
    values = read("".join(f"{form.format(value)}\n{other}\n" for other, form, value in lines), chunk)
    assert values.result() == lines[-1][2]
    assert [value for _, value in values.curve.points] == [value for _, _, value in lines]


pieces = st.sampled_from([*(text for text, _ in READABLE), *"{}[]\"':=,.\n\r\x1b", '{"\\ud800": 1}\n', '{"a":' * 2000])


@seeded
@given(st.lists(st.one_of(st.binary(), pieces.map(str.encode))), st.integers(1, 4000))
def test_any_bytes_give_a_finite_number_or_a_reason_that_can_be_journaled(parts, chunk):
    values = read(b"".join(parts), chunk)
    try:
        value, reason = values.result(), ""
    except NoValue as cause:
        value, reason = 0.0, str(cause)
    assert math.isfinite(value)
    stored = Measurement(value=value, reason=reason, metrics=values.others, curve=values.curve).model_dump_json()
    assert None not in json.loads(stored)["metrics"].values()


@seeded
@given(st.integers(1, 600))
def test_a_thinned_curve_keeps_its_ends(count):
    curve = read("".join(f"score: {number}\n" for number in range(count))).curve
    values = [value for _, value in curve.points]
    assert (curve.count, values[0], values[-1]) == (count, 0, count - 1)
    assert min(count, 32) <= len(values) <= 64 and values == sorted(set(values))
