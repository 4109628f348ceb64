"""Throughput of 16 slots, and of 16 cluster workers, against one; and what a gigabyte of output costs.

The evaluations sleep, so this measures the runners and not the machine. The workers are processes on loopback.
"""

import asyncio
import logging
import math
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from autoresearch.model.config import Config
from autoresearch.runners.base import Job, Runner
from autoresearch.runners.local import LocalRunner
from autoresearch.runners.sandbox import open_sandbox
from autoresearch.runners.scratch import remove_scratch, scratch_folder
from autoresearch.runners.slots import divide
from autoresearch.store.snapshot import take_snapshot
from autoresearch.store.trees import Trees

WIDTH, ROUNDS, SLEEP = 16, 3, 5
FLOODS = {
    "lines of `step 1 loss: 0.5`": "yes 'step 1 loss: 0.5'",
    "one line, redrawn with the metric in it": r"yes 'step 1 score: 0.5' | tr '\n' '\r'",
    "bytes that are not UTF-8, with no line break": r"tr '\0' '\377' </dev/zero",
}


@asynccontextmanager
async def runner_for(script: str, width: int, *, cluster: bool) -> AsyncIterator[tuple[Runner, str, Path]]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (project := folder / "project").mkdir()
        (project / "run.sh").write_text(f"{script}; echo; echo score: 1")
        address = await stack.enter_async_context(workers(width)) if cluster else None
        task = {"run": "sh run.sh", "edit": ["run.sh"], "metric": "score", "goal": "maximize", "gpus": 0}
        config = Config.model_validate({"task": task, "search": {"cluster": address}})
        trees = Trees(folder / "trees.git")
        snapshot = take_snapshot(project, config.task, trees)
        runner: Runner
        if cluster:
            from autoresearch.runners.cluster import ClusterRunner

            runner = await ClusterRunner.connect(config, project, trees, snapshot)
        else:
            stack.callback(remove_scratch, scratch := scratch_folder(folder))
            sandbox = await open_sandbox(config.sandbox, scratch)
            stack.push_async_callback(sandbox.close)
            runner = LocalRunner(config, project, trees, snapshot, sandbox, scratch, divide(width, 0, spare=False)[0])
        stack.push_async_callback(runner.close)
        yield runner, snapshot.tree, folder


@asynccontextmanager
async def workers(count: int) -> AsyncIterator[str]:
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    size = {"n_workers": count, "threads_per_worker": 1, "memory_limit": None}
    async with LocalCluster(asynchronous=True, silence_logs=logging.CRITICAL, **loopback, **size) as cluster:
        yield cluster.scheduler_address


async def rate(script: str, width: int = 1, rounds: int = 1, *, cluster: bool = False) -> float:
    """Evaluations a second, with every slot kept busy."""
    async with runner_for(script, width, cluster=cluster) as (runner, tree, folder):

        async def keep_busy(slot: int) -> None:
            for _ in range(rounds):
                job = Job(slot, tree, 0, slot, math.inf, folder / f"{slot}.log")
                result = await runner.evaluate(job, lambda _: None)
                assert result.value == 1, result

        began = time.perf_counter()
        await asyncio.gather(*map(keep_busy, range(width)))
        return width * rounds / (time.perf_counter() - began)


async def main() -> None:
    print(f"| {SLEEP} s evaluations | one, a minute | {WIDTH}, a minute | ratio |\n|---|---|---|---|")
    for name, cluster in ("slots", False), ("workers", True):
        one, many = [await rate(f"sleep {SLEEP}", width, ROUNDS, cluster=cluster) for width in (1, WIDTH)]
        print(f"| {name} | {60 * one:.1f} | {60 * many:.1f} | {many / one:.1f} |", flush=True)
    print("\n| 1 GB of output | seconds | with the output thrown away |\n|---|---|---|")
    for name, flood in FLOODS.items():
        read, dropped = [1 / await rate(f"{flood} | head -c 1000000000 {sink}") for sink in ("", ">/dev/null")]
        print(f"| {name} | {read:.1f} | {dropped:.1f} |", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
