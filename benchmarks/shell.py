"""What the harness adds to a command of the agent's: the turn on a slot, the sandbox, and the look for slips."""

import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import autoresearch
from autoresearch.agents.clock import CallClock
from benchmarks.overhead import instant_project

COMMANDS = 100
LINE = "echo hello"


def through_the_tool(root: Path, files: int, mechanism: str) -> float:
    async def agent(request: autoresearch.Request) -> None:
        for _ in range(COMMANDS):
            began = time.perf_counter()
            assert (await request.harness.shell(LINE, None, False, CallClock(60))).text == "hello"
            times.append(time.perf_counter() - began)

    times: list[float] = []
    settings = {"sandbox.mechanism": mechanism, "search.final_runs": 0}
    autoresearch.start(instant_project(root, 1, files).path, agent=agent, settings=settings)
    return median(times)


def bare() -> float:
    times = []
    for _ in range(COMMANDS):
        began = time.perf_counter()
        subprocess.run(["bash", "-c", LINE], capture_output=True, check=True)
        times.append(time.perf_counter() - began)
    return median(times)


def main(root: Path) -> None:
    print("| files in the project | bubblewrap | nono |\n|---|---|---|")
    for files in 0, 1_000, 10_000:
        added = (through_the_tool(root / f"{each}{files}", files, each) - bare() for each in ("bubblewrap", "nono"))
        print(f"| {files or 2:,} | {' | '.join(f'{1000 * seconds:.0f} ms' for seconds in added)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
