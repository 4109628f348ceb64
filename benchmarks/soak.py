"""Kill the harness with SIGKILL at seeded random moments, resume each time, and check that nothing is lost."""

import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from support.project import Project, until

KILLS_A_RUN = 10
LINES = 12
# Rewrites one line of the task. Some edits crash and are repaired; the rest add or take away a little.
AGENT = f"""
line=$((N % {LINES} + 1))
case $ROLE in
  propose) [ $((N % 7)) = 3 ] && edit="exit 1" || edit="total=\\$((total + $((N * 37 % 19 - 7)) + 0 * $N))";;
  repair) edit="total=\\$((total + 0 * $N))";;
  *) edit=;;
esac
sleep 0.02
[ -z "$edit" ] || sed -i "${{line}}s/.*/$edit/" task.sh
"""
TASK = "".join(f"line{number}=1\n" for number in range(LINES))
TASK += "sleep 600 & sleep 0.03\necho score: $((total + AUTORESEARCH_SEED % 5))\n"


def soak(folder: Path, kills: int, seed: int) -> Counter[str]:
    """Raises AssertionError at the first broken promise."""
    rng, tally = random.Random(seed), Counter[str]()
    while tally["kills"] < kills:
        project = Project(folder / str(tally["kills"]))
        project.write("task.sh", TASK)
        project.agent(AGENT)
        project.configure(search=None, limits={"iterations": "none", "cost": "none"})
        before, journal = project.files(), b""
        start = ["run", "--name", "soak", "--jobs", rng.choice([1, 3]), "--set", "search.backtrack=true"]
        for _ in range(min(KILLS_A_RUN, kills - tally["kills"])):
            journal = _kill_once(project, ["resume"] if journal else start, journal, rng)
            tally["kills"] += 1
        started = len(project.events("iteration_started"))
        project.cli(*(["resume"] if journal else start), "--iterations", started + 2)
        _check_whole(project, started + 2)
        assert project.files() == before, "the project changed"
        tally.update(iterations=started + 2, runs=1)
        tally["calls cut off"] += sum(event["ending"] == "lost" for event in project.events("call_finished"))
        tally["evaluations cut off"] += sum(not event["result"] for event in project.events("evaluation_finished"))
    return tally


def _kill_once(project: Project, command: list[object], before: bytes, rng: random.Random) -> bytes:
    path = project.path / ".autoresearch/runs/soak/journal.jsonl"
    harness = project.spawn(*command)
    if rng.random() < 0.85:  # most kills should fall in the loop; the others fall in start-up
        until(lambda: harness.poll() is not None or (path.exists() and path.stat().st_size > len(before) + 1000))
    time.sleep(rng.uniform(0, 0.6))
    assert harness.poll() is None, harness.communicate()[0]
    harness.kill()
    harness.communicate()
    until(lambda: not project.processes(), seconds=60)
    after = path.read_bytes() if path.exists() else b""
    assert after.startswith(before), "journaled events were lost"
    return after[: after.rfind(b"\n") + 1]


def _check_whole(project: Project, iterations: int) -> None:
    state = project.load().state
    assert state.status == "finished" and state.final
    assert sorted(event["iteration"] for event in project.events("judged")) == list(range(iterations))
    paid = Counter((call.start.iteration, call.start.role) for call in state.calls if call.answered and not call.redone)
    assert set(paid.values()) == {1}, "a journaled call was paid for again"
    assert len(project.prompts("*")) <= len(state.calls), "a call was made and not journaled"
    assert not project.processes() and not project.scratch()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        tally = soak(Path(folder), kills=200, seed=2027)
    print("| what | count |\n|---|---|", *(f"| {what} | {count} |" for what, count in tally.items()), sep="\n")
    print("\nEvery check held.")
