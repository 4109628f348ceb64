"""The process that starts every command and makes sure that none outlives the harness.

It is small and has one thread, so it forks quickly and safely. For each command it forks a watcher, which adopts the
command's orphans and kills them all when the command ends, its time is up, or the harness hangs up or dies.
"""

import fcntl
import json
import os
import pickle
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from autoresearch.sandbox.launch import Launch, adopt_orphans, die_with_parent
from autoresearch.sandbox.usage import GATE, UsageMeter

LAUNCH, GOODBYE = b"L", b"G"
_BACKGROUND_NICENESS = 10  # about a tenth of a contested core
_LINUX = sys.platform == "linux"


def supervise(control: socket.socket, scratch: Path, preload: list[str]) -> None:
    """Serve launches until the harness leaves. If it dies without sending GOODBYE, remove its scratch folder."""
    held = os.open(scratch, os.O_RDONLY)
    for package in preload:
        __import__(package)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # watchers need no reaping
    while True:
        word, descriptors, _, _ = socket.recv_fds(control, 1, 4)
        if word != LAUNCH:
            break
        _fork(partial(_watch, control, *descriptors))
        for descriptor in descriptors:
            os.close(descriptor)
    with suppress(ChildProcessError):
        os.wait()  # with SIGCHLD ignored, this waits for every watcher
    if word != GOODBYE:
        _remove_abandoned(scratch, held)


def _remove_abandoned(scratch: Path, held: int) -> None:
    from autoresearch.sandbox.scratch import remove_scratch, scratch_root

    with suppress(FileNotFoundError):
        # A resumed run may have made a new folder of this name already, or may do so while we remove this one.
        if scratch.parent == scratch_root() and os.path.samestat(os.fstat(held), scratch.stat()):
            remove_scratch(scratch.rename(f"{scratch}-{os.getpid()}"))


def _fork(work: Callable[[], None]) -> int:
    if child := os.fork():
        return child
    try:
        work()
    finally:
        if error := sys.exception():
            sys.excepthook(type(error), error, error.__traceback__)
        os._exit(0)


def _watch(control: socket.socket, connection: int, *streams: int) -> None:
    """The watcher: read a launch from `connection`, run it, and answer with how it ended."""
    control.close()
    for descriptor in connection, *streams:
        os.set_inheritable(descriptor, False)
    try:
        launch: Launch = pickle.load(os.fdopen(connection, "rb", closefd=False))
    except (EOFError, pickle.UnpicklingError):
        return  # the harness hung up before it had sent the whole launch
    if _LINUX:
        adopt_orphans()
    deaths = _death_notices()
    gate, far_end = socket.socketpair()
    started, meter = time.monotonic(), UsageMeter(polls_memory="@memory" in launch.measure)
    child = _fork(partial(_exec, launch, connection, streams, far_end.fileno()))
    far_end.close()
    with suppress(OSError):
        os.setpgid(child, child)  # the child does this too, so the group exists whichever of us runs first
    for descriptor in streams:
        os.close(descriptor)
    try:
        if launch.measure and _is_ready(gate.fileno(), connection, launch.timeout):
            meter.start()
            started = time.monotonic()
            with suppress(OSError):  # the launch has failed
                gate.send(b"\n")
        status = _wait(child, connection, deaths, started + launch.timeout, meter)
        seconds = time.monotonic() - started
    finally:
        _kill_descendants(child, deaths)
    timed_out = status is None and seconds >= launch.timeout
    status, usage = -signal.SIGKILL if status is None else status, meter.totals() if launch.measure else {}
    _answer(connection, status=status, seconds=seconds, timed_out=timed_out, **usage)


def _is_ready(gate: int, connection: int, timeout: float) -> bool:
    return gate in select.select([gate, connection], [], [], min(timeout, 3600))[0]


def _answer(connection: int, **fields: object) -> None:
    with suppress(ConnectionError):
        os.write(connection, json.dumps(fields).encode() + b"\n")


def _death_notices() -> int:
    """A descriptor that turns readable when a child dies."""
    notices, notify = os.pipe()
    os.set_blocking(notify, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(notify, warn_on_full_buffer=False)
    return notices


def _exec(launch: Launch, connection: int, streams: tuple[int, ...], gate: int) -> None:
    try:
        os.setpgid(0, 0)
        for number, descriptor in enumerate(streams):
            os.dup2(descriptor, number)
        if launch.measure:
            connection = fcntl.fcntl(connection, fcntl.F_DUPFD_CLOEXEC, GATE + 1)  # in case it has the gate's number
            os.dup2(gate, GATE)
        for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.chdir(launch.folder)
        if launch.background:
            os.nice(_BACKGROUND_NICENESS)
        if _LINUX and launch.cores:
            os.sched_setaffinity(0, launch.cores)
        if launch.grants:
            launch.grants.apply()
        if _LINUX:
            die_with_parent()
    except (OSError, RuntimeError, ValueError) as error:
        _answer(connection, error=str(error))
        return
    try:
        os.execvpe(launch.argv[0], launch.argv, launch.env)
    except (OSError, ValueError) as error:
        os.write(2, os.fsencode(f"{launch.argv[0]}: {error}\n"))
        os._exit(127)


def _wait(child: int, connection: int, deaths: int, deadline: float, meter: UsageMeter) -> int | None:
    """The child's status, or None if the deadline passes or the harness hangs up first."""
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == child:
            return os.waitstatus_to_exitcode(status)
        if ended:
            continue
        if time.monotonic() >= meter.next_poll:
            meter.poll()
        now = time.monotonic()
        pause = max(0.0, min(deadline, meter.next_poll, now + 3600) - now)
        if now >= deadline or connection in (ready := select.select([connection, deaths], [], [], pause)[0]):
            return None
        if ready:
            os.read(deaths, 4096)


def _kill_descendants(child: int, deaths: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child, signal.SIGKILL)
    with suppress(ChildProcessError):  # none is left
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            if select.select([deaths], [], [], 0.02)[0]:
                os.read(deaths, 4096)
            else:
                _kill_strays()


def _kill_strays() -> None:
    """Kill our children that left the command's process group. Their own children then become ours."""
    for record in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            parent, group = map(int, (record / "stat").read_bytes().rpartition(b")")[2].split()[1:3])
            if parent == os.getpid():
                os.kill(int(record.name), signal.SIGKILL)
                if group != os.getpgrp():
                    os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    supervise(socket.socket(fileno=0), Path(sys.argv[1]), sys.argv[2:])
