"""A real Dask scheduler and two worker processes, on loopback."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from autoresearch.errors import AutoresearchError, TransientFault, UsageError
from autoresearch.evaluation.cluster import worker as worker_side
from autoresearch.evaluation.logs import sealed_log
from support.evaluating import Project, running, sleeper, until

pytest.importorskip("distributed")
from autoresearch.evaluation.cluster import runner as harness


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder, self.processes = folder, []
        self.file = folder / "scheduler.json"

    def launch(self) -> None:
        self.start("scheduler", "--port", "0")
        self.workers = [self.add_worker(), self.add_worker()]
        asyncio.run(self.ready())

    def start(self, role: str, *options: str) -> subprocess.Popen:
        home = self.folder / str(len(self.processes))
        home.mkdir()
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        common = [*loopback, "--scheduler-file", str(self.file)]
        with (home / "log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", f"distributed.cli.dask_{role}", *common, *options],
                env={"PATH": os.environ["PATH"], "HOME": str(home), "CUDA_VISIBLE_DEVICES": ""},
                cwd=home,
                stderr=log,
            )
        self.processes.append(process)
        return process

    def add_worker(self) -> subprocess.Popen:
        return self.start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", ".")

    async def ready(self) -> None:
        logs = [self.folder / str(self.processes.index(worker)) / "log" for worker in self.workers]
        await until(lambda: all("Registered to" in log.read_text() for log in logs))

    def project(self, folder: Path, files=None, **task) -> Project:
        address = json.loads(self.file.read_text())["address"]
        return Project(folder, files or {}, {"search": {"cluster": address}}, **task)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        started.launch()
        yield started
    finally:
        for process in started.processes:
            process.kill()
            process.wait()


@asynccontextmanager
async def connected(task: Project):
    runner = await harness.ClusterRunner.connect(task.config, task.path, task.trees, task.snapshot)
    try:
        yield runner, lambda edit=None, **options: runner.evaluate(task.job(edit, **options), task.progress.append)
    finally:
        await runner.close()


def test_the_task_travels_and_its_results_come_back(cluster, tmp_path):
    files = {".gitignore": "data/", "data/x": "3", "labels/val": "10", "labels/test": "20"}
    score = "echo score: $(( $(cat labels/$AUTORESEARCH_SPLIT) + $(cat $AUTORESEARCH_OUT/p) ))"
    task = cluster.project(
        tmp_path, files, setup=f"pwd >> {tmp_path}/setups", score=score, hidden=["labels/"], holdout=True
    )
    edit = "cat labels/val; cat data/x > $AUTORESEARCH_OUT/p"

    async def scenario():
        async with connected(task) as (runner, evaluate):
            shutil.rmtree(task.path / "labels")
            shutil.rmtree(task.path / "data")
            assert runner.capacity == 2 and runner.sandbox != "off"
            return await asyncio.gather(*(evaluate(edit, test=True) for _ in range(3)))

    assert [(each.value, each.test) for each in asyncio.run(scenario())] == [(13, 23)] * 3
    assert "cat: labels/val" in task.log.read_text() and "score: 23" in sealed_log(task.log).read_text()
    places = (tmp_path / "setups").read_text().split()
    assert len(places) == len(set(places)) == 2 and not any(map(os.path.exists, places))


def test_only_unedited_code_fills_a_workers_download_cache(cluster, tmp_path):
    """The write to the cache stands for a download: only a first run may do either."""
    fetch = "m=~/.cache/autoresearch/model; [ -e $m ] || echo {} > $m || exit 1; echo score: $(cat $m) cost_usd: 1"
    task = cluster.project(tmp_path, {"run.sh": fetch.format(5)})

    async def scenario():
        async with connected(task) as (_, evaluate):
            assert (await evaluate(first_run=True)).value == 5
            return await asyncio.gather(evaluate(fetch.format(6)), evaluate(fetch.format(6)))

    assert sorted((each.value, each.cost_usd) for each in asyncio.run(scenario())) == [(5, 1), (5, 2)]


def test_cancelling_or_falling_silent_ends_the_remote_processes(cluster, tmp_path):
    task, sleep = cluster.project(tmp_path), sleeper()

    def lapse():
        for each in worker_side._SESSIONS.values():
            each.heard_at -= worker_side.LEASE
            each._watch.cancel()
            each._watch = asyncio.ensure_future(each._leave_when_abandoned())

    async def scenario():
        async with connected(task) as (runner, evaluate):
            work = asyncio.create_task(evaluate(f"echo score: 0.5; {sleep}"))
            await until(lambda: running(sleep) and any(each.value == 0.5 for each in task.progress))
            work.cancel()
            with pytest.raises(asyncio.CancelledError):
                await work
            assert not running(sleep)
            with pytest.raises(TransientFault, match="status 75") as fault:
                await evaluate("echo cost_usd: 2; exit 75")
            assert fault.value.cost_usd == 2

            work = asyncio.create_task(evaluate(sleep))
            await until(lambda: running(sleep))
            await runner._client.run(lapse)  # as if the lease had run out
            with pytest.raises(TransientFault):
                await work
            assert not running(sleep)

    asyncio.run(scenario())


def test_workers_that_cannot_serve_are_refused(cluster, tmp_path):
    async def refusal(task):
        with pytest.raises(AutoresearchError) as raised:
            async with connected(task):
                pass
        return str(raised.value)

    async def scenario():
        assert "exited with status 3" in await refusal(cluster.project(tmp_path / "a", setup="exit 3"))
        task = cluster.project(tmp_path / "b")
        async with connected(task) as (runner, _):
            odd_one = list(await runner._client.nthreads())[:1]
            await runner._client.run(lambda: os.environ.update(CUDA_VISIBLE_DEVICES="0"), workers=odd_one)
            try:
                assert "equal hardware" in await refusal(task)
            finally:
                await runner._client.run(lambda: os.environ.update(CUDA_VISIBLE_DEVICES=""))

    asyncio.run(scenario())


def test_a_lost_worker_is_a_fault_and_another_takes_over(cluster, tmp_path):
    task, sleep = cluster.project(tmp_path), sleeper()

    async def scenario():
        async with connected(task) as (_, evaluate):
            work = asyncio.gather(evaluate(f"{sleep}0"), evaluate(f"{sleep}1"), return_exceptions=True)
            await until(lambda: running(f"{sleep}0") and running(f"{sleep}1"))
            for worker in cluster.workers:
                worker.kill()
            cluster.workers = [cluster.add_worker(), cluster.add_worker()]
            assert [isinstance(each, TransientFault) for each in await work] == [True, True]
            await until(lambda: not running(f"{sleep}0") and not running(f"{sleep}1"))
            await cluster.ready()
            assert (await evaluate("echo score: 4")).value == 4

    asyncio.run(scenario())


def test_an_address_with_no_scheduler(tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        task = Project(tmp_path, {}, {"search": {"cluster": f"127.0.0.1:{unanswered.getsockname()[1]}"}})
        with pytest.raises(UsageError, match="No Dask scheduler answers"):
            asyncio.run(harness.ClusterRunner.connect(task.config, task.path, task.trees, task.snapshot))
