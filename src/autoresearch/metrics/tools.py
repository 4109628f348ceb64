"""What particular benchmark tools write: the rows that three of them print, and the units in the JSON of the others."""

import re
from collections.abc import Iterable, Iterator
from statistics import fmean, median
from typing import Any

from autoresearch.metrics.lines import Context, Reading
from autoresearch.metrics.numbers import Value, read_value

Json = dict[str, Any]

_GO = re.compile(r"(Benchmark\S+)\s+\d+((?:\s+[\d.]+ \S+)+)\s*$")
_CARGO = re.compile(r"(?:test )?(\S.*?) +\.\.\. bench: +([\d,.]+ \w+/iter)")
_CRITERION = re.compile(r"(.*?) +(time|thrpt): +\[[\d.]+ [^\s%]+ ([\d.]+ [^\s%]+) [\d.]+ [^\s%]+\]\s*$")
_CRITERION_CHANGE = re.compile(r" +(time|thrpt): +\[\S+%")
_LONGEST_ROW = 1000  # characters
_MOST_BENCHMARKS, _MOST_REPEATS = 20_000, 100
_STATISTICS = ("min", "max", "mean", "median", "stddev", "iqr", "q1", "q3", "user", "system", "sd", "p75", "p99")


def read_row(line: str, context: Context) -> list[Reading] | None:
    """From `go test -bench`, `cargo bench` or criterion; None for any other line."""
    if len(line) > _LONGEST_ROW:
        return None
    if line.startswith("pkg: "):
        context.package = line.removeprefix("pkg: ").strip() + "."
    if row := _GO.match(line):
        return [*_go_readings(row, context)]
    if "bench:" in line and (row := _CARGO.match(line)):
        return _reading(_unique(row[1], context), "bench", row[2].replace(",", ""))
    if ": " in line and line.rstrip().endswith("]") and (row := _CRITERION.match(line)):
        if row[2] == "time":  # a long name has a line of its own
            context.benchmark = _unique(row[1].strip() or context.previous.strip()[:_LONGEST_ROW], context)
        return _reading(context.benchmark, row[2], row[3])
    return [] if context.benchmark and _CRITERION_CHANGE.match(line) else None


def _go_readings(row: re.Match[str], context: Context) -> Iterator[Reading]:
    """The rows of `-count` give their median. Go ends a name with the number of cores, which may be left off."""
    words, whole = row[2].split(), context.package + row[1]
    for text, unit in zip(words[::2], words[1::2], strict=True):
        if isinstance(value := read_value(text), Value):
            middle = median(_repeats(f"{whole}.{unit}", value.number, context))
            yield Reading(f"{whole}.{unit}", unit, Value(middle, unit), re.sub(r"-\d+$", "", whole) + f".{unit}")


def _unique(benchmark: str, context: Context) -> str:
    """Two of a project's programs may each have a benchmark of this name."""
    count = len(_repeats(benchmark, 0.0, context))
    return benchmark if count == 1 else f"{benchmark} #{count}"


def _repeats(name: str, value: float, context: Context) -> list[float]:
    values = [*context.repeats.get(name, [])[1 - _MOST_REPEATS :], value]
    if name in context.repeats or len(context.repeats) < _MOST_BENCHMARKS:
        context.repeats[name] = values
    return values


def _reading(benchmark: str, figure: str, text: str) -> list[Reading]:
    return [Reading(f"{benchmark}.{figure}", figure, value)] if (value := read_value(text)) else []


def with_units(data: Any, metric: str) -> Any:
    """A known tool's results, with a unit on each figure and nothing about the machine. Any others are unchanged."""
    match data:
        case {"machine_info": _, "benchmarks": list(items)}:  # pytest-benchmark
            return {"benchmarks": [_pytest(each) for each in _objects(items)]}
        case {"results": [{"command": str(), "times": list()}, *_] as items}:  # hyperfine
            return {"results": [_timed(each, "s") | {"name": each.get("command")} for each in _objects(items)]}
        case {"context": dict(), "benchmarks": list(items)}:
            return {"benchmarks": [*_google(_objects(items), metric)]}
        case {"version": _, "benchmarks": [{"runs": list()}, *_] as items}:
            return {"benchmarks": [_pyperf(each, data.get("metadata", {})) for each in _objects(items)]}
        case [{"jmhVersion": _}, *_]:
            return [_jmh(each) for each in _objects(data)]
        case {"files": [{"groups": list()}, *_] as files}:
            return {"files": [{"groups": [_vitest(group) for group in each["groups"]]} for each in files]}
        case {"mean": {"point_estimate": _}, "median_abs_dev": _}:  # criterion's estimates.json
            return {name: each and _timed(each, "ns", ["point_estimate"]) for name, each in data.items()}
    return data


def _objects(items: list[Any]) -> list[Json]:
    return [each for each in items if isinstance(each, dict)]


def _timed(figures: Json, unit: str, names: Iterable[str] = _STATISTICS) -> Json:
    return figures | {name: f"{figures[name]!r} {unit}" for name in names if isinstance(figures.get(name), float)}


def _pytest(item: Json) -> Json:
    stats = _timed(_timed(item["stats"], "s"), "ops/s", ["ops"])
    return {"name": item["name"], "extra_info": item.get("extra_info", {}), "stats": stats}


def _google(items: list[Json], metric: str) -> Iterator[Json]:
    """Repetitions count as their median. Other aggregates count only if the metric names one."""
    timed = [each for each in items if "real_time" in each and not (each.get("error_occurred") or each.get("skipped"))]
    if re.search(r"_(mean|median)\b", metric) and (aggregates := [each for each in timed if "aggregate_name" in each]):
        timed = aggregates
    else:
        plain = [each for each in timed if each.get("aggregate_name", "median") == "median"]
        timed = [*{(name := each.get("run_name", each["name"])): each | {"name": name} for each in plain}.values()]
    for each in timed:
        rates = _timed(_timed(each, "B/s", ["bytes_per_second"]), "items/s", ["items_per_second"])
        yield _timed(rates, each["time_unit"], ["real_time", "cpu_time"])


def _pyperf(item: Json, shared: Json) -> Json:
    """It stores only the values of its runs."""
    facts, values = (
        shared | item.get("metadata", {}),
        [value for run in item["runs"] for value in run.get("values", ())],
    )
    figures = (
        {"mean": fmean(values), "median": median(values), "min": min(values), "max": max(values)} if values else {}
    )
    unit = {"second": "s", "byte": "B"}.get(facts.get("unit", "second"), "")
    return _timed(figures, unit) | {"name": facts.get("name")}


def _jmh(item: Json) -> Json:
    def score(metric: Json) -> Json:
        return _timed({"score": metric["score"]}, metric["scoreUnit"], ["score"])

    parameters = ",".join(f"{name}={value}" for name, value in item.get("params", {}).items())
    return {
        "name": item["benchmark"] + (f"[{parameters}]" if parameters else ""),
        "primaryMetric": score(item["primaryMetric"]),
        "secondaryMetrics": {name: score(each) for name, each in item.get("secondaryMetrics", {}).items()},
    }


def _vitest(group: Json) -> Json:
    items = [_timed(_timed(each, "ms"), "ops/s", ["hz"]) for each in group["benchmarks"]]
    return {"name": group["fullName"], "benchmarks": items}
