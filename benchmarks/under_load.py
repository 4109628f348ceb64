"""Real timings under real, changing load: which edits reach the result? `python -m benchmarks.under_load [RUNS]`

The program and its bank of edits are model-written. The agent is a script that sleeps for as long as a call would take
beside such a benchmark, and then makes the next edit. The load comes from busy loops that this module starts.
"""

import argparse
import asyncio
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, median, quantiles

import autoresearch
from autoresearch.journal.state import RunState

FIRST_SEED = 2000  # the rule was tuned on lower ones
CALL_SECONDS = 4.0  # about 30 evaluations, as a call of 30 s is beside a benchmark of a second
SECTIONS = 12
PROGRAM = """\
import time

TEXT = " ".join(f"word{n * 7919 % 1009}" for n in range(4000))


def count_words():
    counts = {}
    for word in TEXT.split():
        counts[word] = counts.get(word, 0) + 1
    return counts
{sections}

began = time.perf_counter()
for section in {names}:
    section()
print("seconds:", time.perf_counter() - began)
"""
# Each section counts the words more often than it needs to. Of the 96 counts in all, three are about 3% of the time.
SECTION = "\n\ndef section{0}():\n    for _ in range(8):\n        counts = count_words()\n    return counts\n"
EDITS = {
    "gain": ("range(8):", "range(5):"),
    "harm": ("range(8):", "range(11):"),
    "debug print": ("    return counts", '    print("counted", len(counts), "words")\n    return counts'),
    "unused value": ("    return counts", "    distinct = len(counts)\n    return counts"),
}
BANK = [*["gain"] * 4, *["harm"] * 4, *["debug print", "unused value"] * 2]
KINDS = {"gain": "gains", "harm": "harmful", "debug print": "idle", "unused value": "idle"}
LOOPS = {"default": {}, "plain loop": {"search.keep": "greedy", "search.overlap": False}}


def program() -> str:
    names = ", ".join(f"section{number}" for number in range(SECTIONS))
    sections = "".join(map(SECTION.format, range(SECTIONS)))
    return PROGRAM.replace("{sections}", sections).replace("{names}", names)


def edited(text: str, section: int, edit: str) -> str:
    head, name, rest = text.partition(f"def section{section}(")
    return head + name + rest.replace(*EDITS[edit], 1)


@contextmanager
def changing_load(seed: int) -> Iterator[None]:
    """From none to three busy loops, a new number every 1 to 8 seconds."""
    loops = [subprocess.Popen(["sh", "-c", "while kill -0 $PPID; do :; done"]) for _ in range(3)]
    done, rng = threading.Event(), random.Random(seed)

    def change() -> None:
        while not done.is_set():
            busy = rng.randint(0, len(loops))
            for number, loop in enumerate(loops):
                loop.send_signal(signal.SIGCONT if number < busy else signal.SIGSTOP)
            done.wait(rng.uniform(1, 8))

    (thread := threading.Thread(target=change)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        for loop in loops:
            loop.kill()
            loop.wait()


def run(folder: Path, order: list[str], settings: dict[str, object]) -> RunState:
    async def agent(request: autoresearch.Request) -> autoresearch.Reply:
        await asyncio.sleep(CALL_SECONDS)
        if request.role == "propose":
            text = edited(request.files["program.py"], request.iteration, order[request.iteration])
            (request.folder / "program.py").write_text(text)
        return autoresearch.Reply(order[request.iteration], cost_usd=0.0)

    folder.mkdir()
    (folder / "program.py").write_text(program())
    task = {"run": f"{sys.executable} -S program.py", "edit": "program.py", "metric": "seconds", "goal": "minimize"}
    return autoresearch.start(
        folder, agent=agent, settings={"task": task, "limits.iterations": len(order), **settings}
    ).state


def calibrate(folder: Path) -> None:
    """What each edit really does, by the median of many timings with no load."""
    texts = {"none": program(), **{edit: edited(program(), 0, edit) for edit in EDITS}}
    times: dict[str, list[float]] = {name: [] for name in texts}
    for _ in range(30):
        for name, text in texts.items():
            (folder / "program.py").write_text(text)
            output = subprocess.check_output([sys.executable, "-S", folder / "program.py"], text=True)
            times[name].append(float(re.findall(r"seconds: (.*)", output)[0]))
    changes = ", ".join(f"{name} {median(times[name]) / median(times['none']) - 1:+.1%}" for name in EDITS)
    print(f"With no load the program takes {1000 * median(times['none']):.0f} ms. Its edits change that by: {changes}.")


def main(root: Path, runs: int, first_seed: int) -> None:
    calibrate(root)
    kept, states, slowdowns = {loop: Counter() for loop in LOOPS}, {loop: [] for loop in LOOPS}, []
    for seed in range(first_seed, first_seed + runs):
        order = random.Random(seed).sample(BANK, len(BANK))
        with changing_load(seed), ThreadPoolExecutor(len(LOOPS)) as pool:  # both loops meet the same load
            started = {loop: pool.submit(run, root / f"{loop} {seed}", order, each) for loop, each in LOOPS.items()}
        for loop, future in started.items():
            states[loop].append(state := future.result())
            kept[loop].update(KINDS[order[edit]] for edit in state.best.start.edits)
        deciles = quantiles((each.value for each in states["default"][-1].measured), n=10)
        slowdowns.append(deciles[-1] / deciles[0])
        print(f"run {seed}: {dict(kept['default'])}", file=sys.stderr)
    print(f"Within a run, the slowest tenth of timings is {fmean(slowdowns):.1f} times the fastest, on average.\n")
    print("| loop | gains in the result | idle edits | harmful edits | gain established | evaluations | seconds |")
    print("|---" * 7 + "|")
    offered = Counter(KINDS[edit] for edit in BANK * runs)
    for loop, each in states.items():
        shares = " | ".join(f"{kept[loop][kind]}/{offered[kind]}" for kind in ("gains", "idle", "harmful"))
        established = sum(bool(state.final and state.final.established) for state in each)
        effort = f"{fmean(len(state.measured) for state in each):.0f} | {fmean(state.seconds for state in each):.0f}"
        print(f"| {loop} | {shares} | {established}/{runs} | {effort} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=int, nargs="?", default=20)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--keep", type=Path, help="an empty folder in which to leave the runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(arguments.keep or Path(folder), arguments.runs, arguments.first_seed)
