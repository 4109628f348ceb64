import asyncio
import os

import pytest

from autoresearch.errors import UsageError
from autoresearch.evaluation.slots import divide, share_cores
from support.evaluating import PYTHON, until


@pytest.mark.parametrize(
    ("cores", "jobs", "size", "left"),
    [(2, 1, 2, 0), (3, 2, 1, 0), (4, 1, 3, 1), (4, 2, 2, 0), (5, 2, 2, 1), (8, 2, 3, 2), (8, 8, 1, 0), (64, 8, 7, 8)],
)
def test_slots_are_equal_and_apart_from_the_agents(cores, jobs, size, left):
    shares, spare = share_cores(tuple(range(cores)), jobs, spare=True)
    used = [core for share in (*shares, spare) for core in share]
    assert ([len(share) for share in shares], len(spare)) == ([size] * jobs, left)
    assert len(used) == len(set(used))
    assert share_cores(tuple(range(cores)), jobs, spare=False)[1] == ()


@pytest.fixture
def fake_nvidia_smi(tmp_path, monkeypatch):
    """A script that lists two GPUs, and leaves a mark when it is run."""
    program = tmp_path / "nvidia-smi"
    program.write_text(f"#!/bin/sh\necho GPU-a; echo GPU-b; : > {tmp_path}/ran\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return tmp_path / "ran"


def gpus(jobs, each):
    return [slot.environment({}).get("CUDA_VISIBLE_DEVICES") for slot in divide(jobs, each, spare=False)[0]]


@pytest.mark.parametrize(
    ("visible", "jobs", "each", "shares"),
    [
        ("4,5,6,7", 2, None, ["4,5", "6,7"]),
        ("4, 5,6", 2, 1, ["4", "5"]),
        ("GPU-1f,MIG-2e", 2, None, ["GPU-1f", "MIG-2e"]),
        ("4,5", 1, None, [None]),
        ("4,5", 2, 0, ["", ""]),
        ("", 2, None, [None, None]),
        (None, 1, None, [None]),
    ],
)
def test_gpus_come_from_within_the_users_list(fake_nvidia_smi, monkeypatch, visible, jobs, each, shares):
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert gpus(jobs, each) == shares
    assert not fake_nvidia_smi.exists()


def test_with_no_list_the_driver_is_asked_and_too_few_are_refused(fake_nvidia_smi, monkeypatch):
    assert gpus(2, None) == ["GPU-a", "GPU-b"]
    with pytest.raises(UsageError, match="need 3, and this machine has 2"):
        gpus(3, None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,-1,1")
    with pytest.raises(UsageError, match="need 2, and CUDA_VISIBLE_DEVICES lists 1"):
        gpus(1, 2)


def test_sixteen_slots_run_at_once_whatever_the_cores(project, tmp_path):
    """Each waits for a file that appears only when all have started."""
    (gate := tmp_path / "gate").mkdir()
    task = project(jobs=16, gpus=0, sections={"sandbox": {"write": [str(gate)]}})
    script = f"touch {gate}/$MASTER_PORT; until [ -e {gate}/open ]; do sleep 0.1; done; echo score: $PET_MASTER_PORT"

    async def together():
        jobs = [task.job(script, slot=slot) for slot in range(16)]
        work = asyncio.gather(*(task.runner.evaluate(job, task.progress.append) for job in jobs))
        await until(lambda: len(list(gate.iterdir())) == 16)
        (gate / "open").touch()
        return await work

    assert [result.value for result in asyncio.run(together())] == [slot.port for slot in task.slots]


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_command_stays_on_its_slots_cores(project, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    task = project(jobs=2, gpus=0)
    script = f"echo score: $OMP_NUM_THREADS; {PYTHON} -c 'import os; print(sorted(os.sched_getaffinity(0)))'"
    for number, slot in enumerate(task.slots):
        assert task.evaluate(script, slot=number).value == len(slot.cores)
        assert str(sorted(slot.cores)) in task.log.read_text()
