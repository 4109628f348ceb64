"""What a gigabyte of output costs an evaluation."""

import tempfile
from pathlib import Path

from support.project import Project

FLOODS = {
    "lines of `step 1 loss: 0.5`": "yes 'step 1 loss: 0.5'",
    "one line, redrawn with the metric in it": r"yes 'step 1 score: 0.5' | tr '\n' '\r'",
    "bytes that are not UTF-8, with no line break": r"tr '\0' '\377' </dev/zero",
}


def seconds(script: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        project.write("task.sh", f"{script}; echo; echo score: 1")
        project.cli("run", "--iterations", 0)
        result = project.load().state.baseline.result
    assert result.value == 1
    return result.seconds


if __name__ == "__main__":
    print("| 1 GB of output | seconds | with the output thrown away |\n|---|---|---|")
    for name, flood in FLOODS.items():
        read, dropped = (seconds(f"{flood} | head -c 1000000000 {sink}") for sink in ("", ">/dev/null"))
        print(f"| {name} | {read:.1f} | {dropped:.1f} |", flush=True)
