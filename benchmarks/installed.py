"""Does an installed copy work? `python -m benchmarks.installed PROGRAM...`, each an `autoresearch` with PyTorch.

It lays out fashion-mnist, and runs it with the tuner, and with the real Claude program against a scripted mock.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from support.fashion import TO_A_CNN
from support.mock_models import MockModels

RUNS = {"tuner": ("4", "5s"), "claude": ("1", "30s")}  # iterations, and the budget


def improve(program: str, agent: str, root: Path) -> dict:
    with MockModels(TO_A_CNN) as models:
        environment = models.environment(root / "home") | {"PATH": "/usr/bin:/bin", "OMP_NUM_THREADS": "1"}

        def run(*arguments: str) -> bytes:
            return subprocess.check_output([*models.offline, program, *arguments], cwd=root / "task", env=environment)

        (root / "task").mkdir()
        run("init", "--example", "fashion-mnist")
        iterations, budget = RUNS[agent]
        quick = [f"--set={each}" for each in (f"task.budget={budget}", "search.keep=greedy", "search.final_runs=0")]
        run("run", "--agent", agent, "--iterations", iterations, *quick)
        return json.loads(run("report", "--format", "json"))


if __name__ == "__main__":
    print("| program | agent | baseline | best |\n|---|---|---|---|")
    for program in sys.argv[1:]:
        for agent in RUNS:
            with tempfile.TemporaryDirectory() as folder:
                report = improve(str(Path(program).absolute()), agent, Path(folder))
            print(f"| {program} | {agent} | {report['baseline']} | {report['best']['value']} |", flush=True)
