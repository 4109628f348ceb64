"""How busy the evaluator stays, with the published runs' agent times scaled down. The agent and the task only sleep."""

import asyncio
import random
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

import autoresearch
from support.project import Project
from support.traces import BASELINE, TRACES

SCALE = 100  # so a 300 s evaluation takes 3 s
SEEDS = 6
# Least, mean and most seconds, and dollars, for a call. Run 9 gives only opus's mean; the rest is run 7's.
CALLS = {
    "haiku/high": (20, 28, 32, 0.06),
    "sonnet/high": (38, 78, 120, 0.18),
    "opus/high": (58, 70, 83, 0.26),
    "opus/max": (119, 177, 246, 0.46),  # those that answered
}
RUNS = {"run07": ("bidirectional", CALLS), "run09": ("ratchet", CALLS | {"opus/high": (108, 130, 154, 0.34)})}


def gains(trace: str) -> list[float | None]:
    best, found = BASELINE, []
    for row in TRACES[trace]:
        found.append(None if row.value is None else row.value - best)
        best = max(best, row.value or best)
    return found


def play(root: Path, trace: str, places: int, overlap: bool, seed: int) -> tuple[float, float]:
    """The share of the time that the evaluator was busy, and the share of agent spend that was redone."""
    (preset, calls), dice, effects = RUNS[trace], random.Random(seed), gains(trace)

    async def agent(request: autoresearch.Request) -> autoresearch.Reply:
        row = TRACES[trace][request.iteration]
        least, mean, most, dollars = calls[f"{row.model}/{row.effort}"]
        if row.value is None:
            await asyncio.sleep(301 / SCALE)
            return autoresearch.Reply("", cost_usd=dollars, timed_out=True)
        await asyncio.sleep(dice.triangular(least, most, min(most, max(least, 3 * mean - least - most))) / SCALE)
        lines = request.files["task.sh"].splitlines()
        lines[dice.randrange(places)] += f"+{round(effects[request.iteration] * 10_000)}+0*{request.iteration}"
        (request.folder / "task.sh").write_text("\n".join(lines))
        return autoresearch.Reply("An edit", cost_usd=dollars)

    project = Project(root)
    total = "+".join(f"(${{p{place}}})" for place in range(places))
    project.write("task.sh", "".join(f"p{place}=0\n" for place in range(places)) + f"echo score: $(({total}))")
    project.configure(task={"run": f"sleep {300 / SCALE}; sh task.sh"}, limits={"iterations": 20, "cost": "none"})
    state = autoresearch.start(project.path, preset=preset, agent=agent, settings={"search.overlap": overlap}).state
    span = state.measured[-1].end.at - state.measured[0].start.at
    redone = sum(call.cost_usd for call in state.calls if call.redone)
    return sum(each.result.seconds for each in state.measured) / span, redone / state.cost_usd


def main(root: Path) -> None:
    print("| agent times | two edits conflict | overlap | evaluator busy (least) | spend redone (most) |")
    print("|---|---|---|---|---|")
    for trace in RUNS:
        for places, overlap in (5, False), (5, True), (1, True):
            with ThreadPoolExecutor(SEEDS) as pool:
                folder = root / f"{trace}{places}{overlap}"
                runs = [pool.submit(play, folder / str(seed), trace, places, overlap, seed) for seed in range(SEEDS)]
            busy, redone = zip(*(run.result() for run in runs), strict=True)
            figures = f"{fmean(busy):.1%} ({min(busy):.1%}) | {fmean(redone):.1%} ({max(redone):.1%})"
            print(f"| run {int(trace[3:])} | {1 / places:.0%} | {'on' if overlap else 'off'} | {figures} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
