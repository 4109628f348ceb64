"""Under every mechanism, and with none: a command's streams, its status, and the end of its descendants."""

import asyncio
import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from autoresearch.errors import Fault
from autoresearch.sandbox.policy import Command
from support.confined import python

HARNESS = """
import asyncio, sys
from pathlib import Path
from autoresearch.config.schema import SandboxSettings
from autoresearch.sandbox.policy import Command, Policy
from autoresearch.sandbox.mechanisms import open_sandbox
from autoresearch.sandbox.scratch import scratch_folder

async def main(settings, project, line):
    scratch = scratch_folder(Path(project))
    sandbox = await open_sandbox(SandboxSettings.model_validate_json(settings), scratch)
    (copy := scratch / "copy").mkdir()
    command = Command(("sh", "-c", line), {"PATH": "/usr/bin:/bin"})
    await sandbox.run(command, Policy(copy, Path(project), copy), lambda *_: print(scratch, flush=True))

asyncio.run(main(*sys.argv[1:]))
"""


class Stubborn:
    """A shell line that leaves a detached grandchild, deaf to SIGTERM and holding the output open."""

    def __init__(self):
        self.mark = uuid.uuid4().hex
        loop = f"sh -c 'touch up; while :; do sleep 9; done' {self.mark}"
        self.line = f"trap '' TERM; (setsid {loop} &); until [ -e up ]; do sleep 0.01; done; echo score: 1"

    def alive(self):
        return [p for p in psutil.process_iter(["cmdline"]) if self.mark in " ".join(p.info["cmdline"] or ())]


@pytest.fixture
def stubborn():
    return Stubborn()


async def until_exists(path):
    while not path.exists():
        await asyncio.sleep(0.005)


def test_streams_and_status(any_bench):
    ran = any_bench.run("pwd; echo problem > /dev/stderr; exit 3")
    assert (ran.stdout, ran.stderr) == (f"{any_bench.copy}\n", "problem\n")
    assert (ran.exit.status, ran.exit.timed_out) == (3, False)


def test_large_input_and_output_arrive_whole(any_bench):
    assert any_bench.run("cat /dev/stdin", stdin=b"x\xff" * 500_000).text == "x\ufffd" * 500_000
    assert any_bench.run("echo unread", stdin=b"x" * 1_000_000).text == "unread"
    assert any_bench.run("cat; yes | head -1").text == "y"


def test_descriptors_carry_a_conversation(any_bench):
    async def converse():
        (child_in, ours_out), (ours_in, child_out) = os.pipe(), os.pipe()
        running = asyncio.create_task(any_bench.start("cat; echo done >&2", stdin=child_in, stdout=child_out))
        os.write(ours_out, b"ping")
        echoed = await asyncio.to_thread(os.read, ours_in, 4)
        for descriptor in ours_out, ours_in, child_in, child_out:
            os.close(descriptor)
        ran = await running
        return echoed, ran.text, ran.stderr

    assert asyncio.run(converse()) == (b"ping", "", "done\n")


def test_no_other_descriptor_is_inherited(any_bench):
    assert any_bench.run("exec ls /proc/self/fd").text.split() == ["0", "1", "2", "3"]  # 3 is the listing itself


@pytest.mark.parametrize("line", ["kill -SEGV $$", "sh -c 'kill -SEGV $$'; exit $?"])
def test_death_by_a_signal_is_negative(any_bench, line):
    assert any_bench.run(f"ulimit -c 0; {line}").exit.status == -signal.SIGSEGV


def test_a_missing_program_is_a_result(any_bench):
    said = bytearray()
    running = any_bench.sandbox.run(Command(("nowhere",), {}), any_bench.policy(), lambda _, chunk: said.extend(chunk))
    assert asyncio.run(running).status > 0
    assert b"nowhere" in said


def test_cores_and_priority(any_bench):
    core = max(os.sched_getaffinity(0))
    ran = any_bench.run("nice; grep Cpus_allowed_list /proc/self/status", cores=(core,), background=True)
    assert ran.text.split() == [str(min(19, os.nice(0) + 10)), "Cpus_allowed_list:", str(core)]


def test_a_core_that_is_not_there_is_our_fault(any_bench):
    with pytest.raises(Fault, match="could not be started"):
        any_bench.run("true", cores=(1000,))


def test_timeout_ends_everything(any_bench, stubborn):
    ran = any_bench.run(f"{stubborn.line}; while :; do sleep 9; done", timeout=0.25)
    assert ran.exit.timed_out and ran.exit.status < 0 and ran.exit.seconds >= 0.25
    assert not stubborn.alive()


def test_a_child_that_holds_the_pipe_does_not_hold_the_result(any_bench, stubborn):
    assert any_bench.run(stubborn.line).text == "score: 1"
    assert not stubborn.alive()


def test_cancelling_ends_everything_of_that_command_alone(any_bench, stubborn):
    async def cancel():
        other = asyncio.create_task(any_bench.start("until [ -e go ]; do sleep 0.01; done; echo on"))
        running = asyncio.create_task(any_bench.start(f"{stubborn.line}; yes"))
        await until_exists(any_bench.copy / "up")
        assert stubborn.alive()
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running
        assert not stubborn.alive()
        (any_bench.copy / "go").touch()
        return (await other).text

    assert asyncio.run(cancel()) == "on"


def test_a_failing_listener_ends_the_command(any_bench, stubborn):
    command = Command(("/bin/sh", "-c", f"{stubborn.line}; sleep 99"), {"PATH": os.defpath})
    with pytest.raises(ZeroDivisionError):
        asyncio.run(any_bench.sandbox.run(command, any_bench.policy(), lambda *_: 1 / 0))
    assert not stubborn.alive()


def test_losing_the_watcher_is_a_fault_and_not_a_result(make_bench):
    with pytest.raises(Fault, match="supervises"):
        make_bench("off").run("kill -9 $PPID; exec sleep 99")


def test_many_at_once_keep_their_own_output(any_bench):
    async def run_all():
        return await asyncio.gather(*(any_bench.start(f"echo {number}") for number in range(16)))

    assert [ran.text for ran in asyncio.run(run_all())] == [str(number) for number in range(16)]


def test_multiprocessing_works(any_bench):
    code = "import multiprocessing as m\nwith m.Pool(2) as pool: print(pool.map(abs, [-1, -2]))"
    assert any_bench.run(python(code)).text == "[1, 2]"


def test_nothing_outlives_a_killed_harness(any_bench, stubborn):
    line = f"mkdir -p locked/in; chmod 0 locked; {stubborn.line}; sleep 99"
    arguments = [sys.executable, "-c", HARNESS, any_bench.settings.model_dump_json(), any_bench.project, line]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, start_new_session=True) as harness:
        scratch = Path(harness.stdout.readline().strip())
        family = psutil.Process(harness.pid).children(recursive=True)
        os.killpg(harness.pid, signal.SIGKILL)
    assert scratch.is_absolute() and len(family) >= 4

    def left():
        running = []
        for process in family:
            with suppress(psutil.NoSuchProcess):
                running += [process] if process.status() != psutil.STATUS_ZOMBIE else []
        return running + list(scratch.parent.glob(f"{scratch.name}*"))

    deadline = time.monotonic() + 30
    while left() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not left() and not stubborn.alive()


def test_a_program_can_turn_address_randomization_off_for_itself(bench):
    """Google Benchmark restarts itself until that has worked."""
    assert bench.run("setarch -R cat /proc/self/personality").text == "00040000"
