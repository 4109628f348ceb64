"""Each command's wall time, from a fresh process, on a small run and on large ones."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.overhead import instant_project
from support.project import Project

SIZES = {"20 iterations": (20, 0), "2,000 iterations": (2000, 0), "10,000 files": (20, 10_000)}
COMMANDS = [
    "--help",
    "status",
    "status --prompt",
    "show 7",
    "report --format json",
    "report --format md",
    "report --format html",
    "compare night night",
    "steer Faster",
    "resume",
    "apply",
    "run --iterations 0 --set search.final_runs=0",
]
LOAD = "import autoresearch; autoresearch.load('night').summary()"


def seconds(project: Project, *arguments: str) -> float:
    times = []
    for _ in range(5):
        began = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=project.path, env=project.env, capture_output=True, check=True)
        times.append(time.perf_counter() - began)
    return median(times)


def main(root: Path) -> None:
    projects = [instant_project(root / str(number), *size) for number, size in enumerate(SIZES.values())]
    for project in projects:
        project.cli("run", "--name", "night")
    print(f"| command | {' | '.join(SIZES)} |\n|---|---|---|---|")
    rows = {"autoresearch.load().summary()": ["-c", LOAD]} | {
        line: ["-m", "autoresearch", *line.split()] for line in COMMANDS
    }
    for name, arguments in rows.items():
        print(
            f"| `{name}` | {' | '.join(f'{seconds(project, *arguments):.2f} s' for project in projects)} |", flush=True
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
