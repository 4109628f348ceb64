"""Throughput of 16 slots, and of 16 Dask workers on loopback, against one. The agent is instant and the task sleeps."""

import tempfile
from pathlib import Path

from distributed import LocalCluster

from support.project import Project

SLEEP_SECONDS = 5
ROUNDS = 8
LINES = 16 * ROUNDS
# Each edit has a line of its own, and one in five helps.
AGENT = 'n=$AUTORESEARCH_ITERATION; sed -i "s/^v$n=.*/v$n=$((n % 5 ? -1 : 1))/" task.sh'


def throughput(root: Path, slots: int, *flags: object) -> float:
    """Iterations a second, from the first proposal to the last verdict. Combinations count as time lost."""
    project = Project(root)
    total = "+".join(f"v{line}" for line in range(LINES))
    project.write("task.sh", "".join(f"v{line}=0\n" for line in range(LINES)) + f"echo score: $(({total}))\n")
    task = {"run": f"sleep {SLEEP_SECONDS}; sh task.sh"}
    project.configure(task=task, agent={"command": AGENT}, search=None, limits={"iterations": slots * ROUNDS - 1})
    project.cli("run", "--set", "search.final_runs=0", *flags)
    # The baseline's repeat takes a slot too, so it counts as an iteration.
    began, ended = project.events("evaluation_started")[1]["at"], project.events("judged")[-1]["at"]
    return slots * ROUNDS / (ended - began)


def on_cluster(root: Path, workers: int) -> float:
    with LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        return throughput(root, workers, "--cluster", cluster.scheduler_address)


def main(root: Path) -> None:
    print("| | one, a minute | sixteen, a minute | ratio |\n|---|---|---|---|")
    for name, measure in {"`--jobs`": lambda at, n: throughput(at, n, "--jobs", n), "`--cluster`": on_cluster}.items():
        one, many = (measure(root / f"{len(name)}-{count}", count) for count in (1, 16))
        print(f"| {name} | {60 * one:.1f} | {60 * many:.1f} | {many / one:.1f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
