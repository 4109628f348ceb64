"""Nothing that an earlier evaluation left reaches a final run."""

import asyncio
import secrets
import shutil
import threading
import time
from importlib.util import find_spec
from pathlib import Path

import pytest

from autoresearch.evaluation import shared_memory
from support.confined import python

both_mechanisms = pytest.mark.parametrize("mechanism", ["bubblewrap", "nono"])
nono = pytest.mark.parametrize("mechanism", ["nono"])
POOL = python("import multiprocessing as m; print('score:', sum(m.Pool(2).map(abs, [-1, -2])))")
LOADER = python(
    "import torch; print('score:', int(sum(torch.utils.data.DataLoader(torch.ones(3), num_workers=1)).item()))"
)


def counting(file):
    """Scores 1 from a clean start, and one more for each earlier run whose file it can read."""
    return f"n=$(($(cat {file} || echo 0) + 1)); mkdir -p $(dirname {file}); echo $n > {file}; echo score: $n"


@pytest.fixture
def shm():
    """A name in /dev/shm that only this test uses."""
    path = Path("/dev/shm", f"autoresearch-test-{secrets.token_hex(8)}")
    yield path
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


@pytest.fixture
def final(monkeypatch):
    monkeypatch.setattr(shared_memory, "_IDLE_SECONDS", 0.2)
    return {"purpose": "final", "run_began": time.time() - 0.1}  # file times lag the clock by a tick


@both_mechanisms
@pytest.mark.parametrize(("pattern", "file"), [("build/", "build/a/n"), ("*.ckpt", "deep/n.ckpt")])
def test_each_final_run_starts_with_an_empty_cache(project, pattern, file):
    task = project(cache=[pattern])
    purposes = "edit", "edit", "final", "final", "final_baseline"
    assert [task.evaluate(counting(file), purpose=purpose).value for purpose in purposes] == [1, 2, 1, 1, 1]


@both_mechanisms
def test_a_final_run_keeps_what_its_own_build_cached(project):
    task = project(cache=["build/"], build="echo score: 4 >> build/result", checks="touch run.sh")
    assert task.evaluate("tail -n 1 build/result", purpose="final").value == 4


@both_mechanisms
@pytest.mark.parametrize("below", ["", "a/n"])
@pytest.mark.parametrize("earlier", ["edit", "final"])
def test_a_file_left_in_shared_memory_does_not_count(project, shm, final, below, earlier):
    task, edit = project(), counting(shm / below) + " cost_usd: 0.25"
    assert task.evaluate(edit, **final | {"purpose": earlier}).value == 1
    result = task.evaluate(edit, **final)
    repeated = "[again" in task.log.read_text()
    assert (result.value, result.cost_usd, repeated) == ((1, 0.5, True) if shm.exists() else (1, 0.25, False))


@nono
@pytest.mark.parametrize("purpose", ["edit", "final"])
def test_a_run_that_needs_a_leftover_fails_and_names_it(project, shm, final, purpose):
    task = project()
    task.evaluate(f"echo score: 9 > {shm}")
    result = task.evaluate(f"cat {shm}", **final | {"purpose": purpose})
    assert result.failure == "crash" and str(shm) in result.reason and "install bubblewrap" in result.reason
    assert shm.read_text() == "score: 9\n"


@both_mechanisms
@pytest.mark.parametrize(
    "edit",
    [POOL, pytest.param(LOADER, marks=pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch"))],
    ids=["pool", "loader"],
)
def test_workers_run_beside_the_users_own_file(project, shm, final, edit):
    shm.write_text("mine")
    before, task = shm.stat(), project()
    assert task.evaluate(edit, **final).value == 3
    assert "[again" not in task.log.read_text()
    assert (shm.stat().st_ctime_ns, shm.read_text()) == (before.st_ctime_ns, "mine")


@nono
def test_workers_run_while_another_program_uses_its_file(project, shm, final):
    shm.write_text("mine")
    done = threading.Event()

    def keep_reading():
        while not done.wait(0.01):
            shm.read_text()

    reader = threading.Thread(target=keep_reading)
    reader.start()
    try:
        assert project().evaluate(POOL, **final).value == 3
    finally:
        done.set()
        reader.join()


@nono
def test_parallel_runs_do_not_pass_for_another_program(project, shm, final):
    task = project(jobs=2)
    shm.write_text("score: 9")
    jobs = [task.job(f"sleep 0.{slot}; cat {shm}", slot=slot, **final) for slot in range(2)]

    async def together():
        return await asyncio.gather(*(task.runner.evaluate(job, task.progress.append) for job in jobs))

    assert [result.failure for result in asyncio.run(together())] == ["crash", "crash"]


@nono
def test_older_and_granted_files_stay_readable(project, shm, final):
    shm.write_text("score: 5")
    assert project().evaluate(f"cat {shm}", purpose="final", run_began=time.time() + 1).value == 5
    assert project(sections={"sandbox": {"read": [str(shm)]}}).evaluate(f"cat {shm}", **final).value == 5
