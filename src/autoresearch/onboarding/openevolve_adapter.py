"""Runs an OpenEvolve evaluator on a program, and prints its metrics for autoresearch. Standard library only."""

import argparse
import importlib
import json
import os
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

CHOOSE = """\
The evaluator has several numbers and no combined score. The task must name one of those on the last line,
with task.metric and task.goal in autoresearch.toml. For example, under [task]
    metric = {}
    goal = "maximize"  # or "minimize"\
"""


def as_numbers(metrics: Mapping[str, Any]) -> dict[str, float]:
    plain = {name: value.item() if getattr(value, "ndim", None) == 0 else value for name, value in metrics.items()}
    return {name: float(value) for name, value in plain.items() if type(value) in (int, float)}  # no flags or text


def report(result: Any, features: Collection[str]) -> int:
    """Print a result, which is a dict or has one as `metrics`, and return the exit status."""
    metrics = getattr(result, "metrics", result)
    print()  # the evaluator may have left a line open
    if not isinstance(metrics, Mapping):
        print(f"evaluate() must return a dict of metrics, not {type(result).__name__}")
        return 1
    remarks = {name: value for name, value in metrics.items() if isinstance(value, str) and name != "error"}
    for name, artifact in {**remarks, **getattr(result, "artifacts", {})}.items():  # the agent reads these
        print(f"The evaluator's {name} says\n{artifact}")
    if metrics.get("error") is not None:
        print(f"The evaluator reported an error: {metrics['error']}")
        return 1
    numbers = as_numbers(metrics)
    scores = [name for name in numbers if name not in features] or list(numbers)
    if "combined_score" not in metrics and len(scores) == 1:
        numbers["combined_score"] = numbers[scores[0]]
    elif "combined_score" not in metrics and scores:  # their mean would reward a count of errors
        print(CHOOSE.format(json.dumps(scores[0], ensure_ascii=False)))
    print(json.dumps(numbers, ensure_ascii=False))  # any name can be a key
    return 0 if numbers else 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--features", nargs="*", default=[], help="metrics that describe a program, not score it")
    parser.add_argument("--arguments", type=json.loads, default={}, help="keyword arguments for evaluate(), as JSON")
    options = parser.parse_args()
    result = importlib.import_module("evaluator").evaluate(str(options.program.resolve()), **options.arguments)
    status = report(result, options.features)
    sys.stdout.flush()
    os._exit(status)  # evaluators time out by abandoning a thread, and a normal exit would wait for it


if __name__ == "__main__":
    main()
