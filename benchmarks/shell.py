"""What the harness adds to a command of the agent's: the turn on a slot, the sandbox, and the look for slips."""

import subprocess
import tempfile
import time
from itertools import product
from pathlib import Path
from statistics import median

import autoresearch
from autoresearch.agents.clock import CallClock
from benchmarks.overhead import instant_project

COMMANDS = 100
LINES = {"reads": "echo hello", "writes a file": "echo hello | tee scratch.txt"}


def through_the_tool(root: Path, files: int, mechanism: str, line: str) -> float:
    async def agent(request: autoresearch.Request) -> None:
        for _ in range(COMMANDS):
            began = time.perf_counter()
            assert (await request.harness.shell(line, None, False, CallClock(60))).text == "hello"
            times.append(time.perf_counter() - began)

    times: list[float] = []
    settings = {"sandbox.mechanism": mechanism, "search.final_runs": 0}
    autoresearch.start(instant_project(root, 1, files).path, agent=agent, settings=settings)
    return median(times)


def bare(root: Path, line: str) -> float:
    times = []
    for _ in range(COMMANDS):
        began = time.perf_counter()
        subprocess.run(["bash", "-c", line], cwd=root, capture_output=True, check=True)
        times.append(time.perf_counter() - began)
    return median(times)


def main(root: Path) -> None:
    print("| files in the project | the command | bubblewrap | nono |\n|---|---|---|---|")
    for files, (name, line) in product((2, 1_000, 10_000), LINES.items()):
        added = [
            through_the_tool(Path(tempfile.mkdtemp(dir=root)), files - 2, each, line) - bare(root, line)
            for each in ("bubblewrap", "nono")
        ]
        print(f"| {files:,} | {name} | {1000 * added[0]:.0f} ms | {1000 * added[1]:.0f} ms |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
