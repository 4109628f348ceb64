"""What real tools wrote: see outputs/README.md."""

from pathlib import Path
from statistics import geometric_mean

import pytest

from autoresearch.metrics.values import NoValue
from support.reading import read, read_file

OUTPUTS = Path(__file__).parent / "outputs"


def reading(name, metric, **task):
    content = (OUTPUTS / name).read_bytes()
    return read(content, metric=metric, **task) if name.endswith(".txt") else read_file(name, content, metric=metric)


@pytest.mark.parametrize(
    ("name", "metric", "values", "unit"),
    [
        ("pytest-benchmark.json", "benchmarks.*.stats.min", [37.386e-6, 2.0646e-3, 20.067e-3], "s"),
        ("pytest-benchmark.json", "benchmarks.test_wait[0.002].stats.min", [2.0646e-3], "s"),
        ("hyperfine.json", "results.*.mean", [0.022693, 1.1017], "s"),
        ("hyperfine.json", "results.0.mean", [0.022693], "s"),
        ("pyperf.json", "benchmarks.*.mean", [102.59e-9, 1.2107e-3], "s"),
        ("pyperf-one.json", "mean", [16.45e-6], "s"),
        ("google.json", "benchmarks.*.real_time", [51.356e-9, 5.1165e-3], "s"),
        ("google-repeated.json", "benchmarks.*.real_time", [54.229e-9, 5.1601e-3], "s"),
        ("google-repeated.json", "benchmarks.*_median.real_time", [54.229e-9, 5.1601e-3], "s"),
        ("google.txt", "bytes_per_second", [74.2788], "Gi/s"),
        ("jmh.json", "*.primaryMetric.score", [202.367e-9, 1.1995e-6, 5707.334e-6], "s/op"),
        ("vitest.json", "benchmarks.*.mean", [239.96e-9, 4.0013e-3], "s"),
        ("cargo.txt", "*.bench", [23015.18e-9, 155152.42e-9, 9.35e-9], "s/iter"),
        ("criterion.txt", "*.time", [21.795e-9, 2.7275e-3, 22.242e-6], "s"),
        ("criterion.txt", "thrpt", [2.7442], "GiB/s"),
        ("criterion-estimates.json", "mean.point_estimate", [21.8e-9], "s"),
        ("go.txt", "*.ns/op", [143.8, 1424, 7093760], "ns/op"),
        ("go.txt", "BenchmarkHash.MB/s", [445.21], "MB/s"),
        ("nanogpt.txt", "val loss", [1.1582], ""),
        ("lightning.txt", "val_acc", [0.953125], ""),
        ("lightning-plain.txt", "val_acc", [0.953125], ""),
        ("lightning.csv", "val_acc", [0.953125], ""),
        ("rich.txt", "val_loss", [0.5926], ""),
        ("timm.txt", "Acc@1", [37.5], ""),
        ("timm.csv", "eval_top1", [37.5], ""),
        ("ultralytics.csv", "metrics/mAP50-95(B)", [0.00069], ""),
        ("lm-eval.json", "results.*.acc,none", [0.3, 0.25], ""),
        ("lm-eval.txt", "acc_norm", [0.3], ""),
    ],
)
def test_a_tools_own_output_needs_no_wrapper(name, metric, values, unit):
    found = reading(name, metric).measurement()
    assert found.value == pytest.approx(geometric_mean(values), rel=3e-4) and found.units.get(metric, "") == unit
    assert list(found.tracked.get(metric, {metric: found.value}).values()) == pytest.approx(values, rel=3e-4)


@pytest.mark.parametrize(
    ("name", "metric", "cause"),
    [
        ("pytest-benchmark.json", "min", r'could be .* all of them with `\*`, as in "\*.min"'),
        ("cargo.txt", "bench", r'as in "\*.bench"'),
        ("criterion.txt", "time", r'as in "\*.time"'),
        ("pytest-benchmark.txt", "Mean", "task.metric_file"),
        ("vitest.txt", "hz", "task.metric_file"),
        ("jmh.txt", "Score", "task.metric_file"),
        ("ultralytics.txt", "box_loss", "task.metric_file"),
        ("google.txt", "BM_Sort", "several values"),
        ("lm-eval.txt", "acc", "For tiny_products .* For tiny_sums"),
        ("timm.txt", "Loss", r"For Train .* For Test \(1.883\)"),
        ("hyperfine.txt", "Time", "For 1.102: metric_pattern"),
        ("pyperf.txt", "sort", "For 1.21: metric_pattern"),
    ],
)
def test_what_could_mean_two_things_is_refused_with_the_way_out(name, metric, cause):
    with pytest.raises(NoValue, match=cause):
        reading(name, metric).result()
