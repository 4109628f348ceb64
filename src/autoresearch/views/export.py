"""`report --format tsv`: a run as the results.tsv of karpathy/autoresearch."""

import csv
import io

from autoresearch.model.records import Measurement
from autoresearch.model.state import RunState
from autoresearch.model.text import one_line
from autoresearch.views.tables import describe


def write_results(state: RunState) -> str:
    """As the format has it, the first row is the baseline, and every failure is a crash with a value of zero."""
    output = io.StringIO()
    writer = csv.writer(output, delimiter="\t", lineterminator="\n")
    writer.writerow(["commit", _inert(state.config.task.metric), "memory_gb", "status", "description"])
    if state.baseline:
        result = state.baseline.result
        writer.writerow(["baseline", _decimal(state.baseline.value), _memory(result), "keep", "baseline"])
    for each in state.iterations:
        if verdict := each.verdict:
            status = "crash" if verdict.value is None else verdict.outcome
            words = describe(each) if status == verdict.outcome else f"{verdict.outcome}: {describe(each)}"
            tree = (each.tree or "")[:7] or "none"
            writer.writerow([tree, _decimal(verdict.value), _memory(each.result), status, _inert(words)])
    return output.getvalue()


def _decimal(value: float | None) -> str:
    fixed = f"{value or 0.0:.6f}"
    return fixed if value is None or float(fixed) == value else repr(value)


def _memory(result: Measurement | None) -> str:
    metrics = result.metrics if result else {}
    return f"{metrics.get('memory_gb', metrics.get('peak_vram_mb', 0.0) / 1024):.1f}"


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    text = one_line(text, 400)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
