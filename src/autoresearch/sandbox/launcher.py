"""The harness's end of the supervisor: hands it a launch and relays the output."""

import asyncio
import json
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from autoresearch.errors import Fault
from autoresearch.sandbox import supervisor
from autoresearch.sandbox.launch import Launch
from autoresearch.sandbox.policy import STREAMS, Exit, OnOutput

_CHUNK = 1 << 16


class Launcher:
    def __init__(self, scratch: Path, preload: Sequence[str] = ()) -> None:
        """Start a supervisor, which imports the packages in `preload` once for all its launches."""
        specs = filter(None, map(find_spec, ("autoresearch", *preload)))
        places = os.pathsep.join(str(Path(spec.origin).parent.parent) for spec in specs if spec.origin)
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-SP", "-m", supervisor.__name__, scratch, *preload],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                cwd="/",
                env=os.environ | {"PYTHONPATH": places},
                start_new_session=True,  # so that Ctrl-C, or a kill of our process group, does not end it
            )
        self._connections: set[socket.socket] = set()

    async def launch(self, launch: Launch, stdin: int, stdout: int | None, on_output: OnOutput) -> Exit:
        with ExitStack() as ours:
            with ExitStack() as theirs:
                connection, far_end = socket.socketpair()
                ours.enter_context(connection).setblocking(False)
                streams = [theirs.enter_context(far_end).fileno(), stdin]
                pipes: dict[int, Callable[[bytes], None]] = {}
                for name, given in zip(STREAMS, (stdout, None), strict=True):
                    if given is None:
                        pipe, given = os.pipe()
                        ours.callback(os.close, pipe)
                        theirs.callback(os.close, given)
                        os.set_blocking(pipe, False)
                        pipes[pipe] = partial(on_output, name)
                    streams.append(given)
                with suppress(ConnectionError):  # then no answer comes, which `_exit` reports
                    socket.send_fds(self._control, [supervisor.LAUNCH], streams)
            self._connections.add(connection)
            ours.callback(self._connections.remove, connection)
            answer = bytearray()
            try:
                with suppress(ConnectionError):
                    await asyncio.get_running_loop().sock_sendall(connection, pickle.dumps(launch))
                await _relay(connection, answer, pipes)
            finally:
                _hang_up(connection)
                await _relay(connection, answer, {})  # the watcher answers when every descendant is gone
        return _exit(answer)

    async def close(self) -> None:
        if self._process.returncode is not None:
            return
        for connection in self._connections:
            _hang_up(connection)
        with self._control, suppress(OSError):
            self._control.send(supervisor.GOODBYE)
        await asyncio.to_thread(self._process.wait)


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_WR)


async def _relay(connection: socket.socket, answer: bytearray, pipes: dict[int, Callable[[bytes], None]]) -> None:
    """Pass on what the pipes bring, until the watcher has answered and they are empty."""
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    sources = {connection.fileno(): answer.extend, **pipes}
    for source in sources:
        loop.add_reader(source, readable.set)
    try:
        while True:
            readable.clear()
            flowing = False
            for source, deliver in list(sources.items()):
                chunk = _read(source)
                if chunk:
                    flowing = True
                    deliver(chunk)
                elif chunk is not None:
                    loop.remove_reader(source)
                    del sources[source]
            if flowing:
                await asyncio.sleep(0)
            elif answer.endswith(b"\n") or connection.fileno() not in sources:
                return
            else:
                await readable.wait()
    finally:
        for source in sources:
            loop.remove_reader(source)


def _read(source: int) -> bytes | None:
    """None if there is nothing yet; empty at the end."""
    try:
        return os.read(source, _CHUNK)
    except BlockingIOError:
        return None
    except ConnectionError:
        return b""


def _exit(answer: bytearray) -> Exit:
    if not answer:
        raise Fault("The process that supervises commands was killed. Resume the run.")
    fields = json.loads(answer.splitlines()[0])
    if "error" in fields:
        raise Fault(f"A command could not be started: {fields['error']}")
    status = fields.pop("status")
    # A shell, and bubblewrap too, reports its child's death by a signal as 128 plus the signal.
    return Exit(128 - status if 128 < status < 160 else status, **fields)
