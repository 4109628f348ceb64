"""What the harness adds to an iteration, with an agent and a task that answer at once.

`python -m benchmarks.overhead PYTHON` also times ShinkaEvolve, installed in that interpreter's own environment.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from support.offline import loopback_only
from support.project import Project

TIMED = 200  # iterations, at the end of the run
LINES = 40
# Gives one line a new value. The task adds the lines up, with noise, so the evidence rule has work to do.
AGENT = f"""n=$AUTORESEARCH_ITERATION; k=$((n % {LINES}))
sed -i "s/^v$k=\\([-0-9]*\\).*/v$k=$((n * 7919 % 101 - 50 + n / 40));n=$n/" task.*; echo "Edit $n"
"""
VALUES = "".join(f"v{line}=0\n" for line in range(LINES))
TOTAL = "+".join(f"v{line}" for line in range(LINES))
TASKS = {
    "sh": f"{VALUES}echo score: $(({TOTAL} + AUTORESEARCH_SEED % 21))\n",
    "py": f"import json, os\n{VALUES}print('score:', {TOTAL} + int(os.environ['AUTORESEARCH_SEED']) % 21)\n",
}


def instant_project(root: Path, iterations: int, files: int = 0, language: str = "sh") -> Project:
    """Default settings, apart from the limits."""
    project = Project(root)
    (project.path / "task.sh").unlink()
    project.write(f"task.{language}", TASKS[language])
    for number in range(files):
        project.write(f"src/{number // 1000}/{number // 50}/module{number}.py", f"VALUE = {number}\n" * 40)
    task = {"run": "sh task.sh" if language == "sh" else "python task.py", "edit": [f"task.{language}"]}
    project.configure(task=task, agent={"command": AGENT}, search=None, limits={"iterations": iterations})
    return project


def ours(root: Path, iterations: int, **shape: int | str) -> tuple[float, float]:
    """Milliseconds for an iteration, and the harness's peak megabytes."""
    project = instant_project(root, iterations, **shape)
    _, status, usage = os.wait4(project.spawn("run", stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    times = [event["at"] for event in project.events("judged")][-TIMED:]
    return 1000 * (times[-1] - times[0]) / (len(times) - 1), usage.ru_maxrss / 1024


def shinka(root: Path, python: str) -> float:
    root.mkdir()
    with loopback_only(8000) as (offline, listener):
        command = [*offline, python, Path(__file__).with_name("shinka_run.py"), str(listener.fileno()), "60"]
        environment = {"HOME": str(root), "PATH": os.defpath, "LOCAL_OPENAI_API_KEY": "dummy"}
        subprocess.run(
            command, cwd=root, env=environment, pass_fds=[listener.fileno()], capture_output=True, check=True
        )
    times = sorted(path.stat().st_mtime for path in root.glob("results/gen_*/results/metrics.json"))[5:]
    return 1000 * (times[-1] - times[0]) / (len(times) - 1)


def main(root: Path, peer: str | None = None) -> None:
    print("| run | an iteration | against the first row | peak memory |\n|---|---|---|---|")
    small = None
    for name, iterations, shape in [
        ("200 iterations, shell task", 200, {}),
        ("the last 200 of 2,000 iterations", 2000, {}),
        ("a project of 10,000 files", 200, {"files": 10_000}),
        ("Python task", 200, {"language": "py"}),
    ]:
        milliseconds, megabytes = ours(root / str(len(name)), iterations, **shape)
        small = small or milliseconds
        print(f"| {name} | {milliseconds:.0f} ms | {milliseconds / small:.2f} | {megabytes:.0f} MB |", flush=True)
    if peer:
        milliseconds = shinka(root / "peer", peer)
        print(f"| ShinkaEvolve, Python task | {milliseconds:.0f} ms | {milliseconds / small:.2f} | |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), *sys.argv[1:])
