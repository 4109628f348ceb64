"""The harness's side of the scorer's helper: starts edited code for the scorer, confined as `run` was.

The scorer connects once for each child and sends a line of JSON, with descriptors for the child's input and output.
It gets a line back when the child has ended, and hangs up to end the child sooner.
"""

import asyncio
import hashlib
import json
import math
import os
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from autoresearch.evaluation.autoresearch_scorer import short_path
from autoresearch.evaluation.logs import ByteTail
from autoresearch.evaluation.stage import Stage
from autoresearch.sandbox.policy import Exit, Sandbox

_STDERR_BYTES = 1 << 20
_CHUNK = 1 << 16


@asynccontextmanager
async def serve_children(sandbox: Sandbox, scorer: Stage, run: Stage, helper: Path, out: Path) -> AsyncIterator[None]:
    """Puts the helper on the scorer's path, and serves its requests. On exit, every child has ended."""
    address = str(scorer.policy.temp / secrets.token_hex(6))  # random, since nono cannot close a socket's path
    paths = os.pathsep.join(filter(None, [str(helper), scorer.command.env.get("PYTHONPATH")]))
    env = {**scorer.command.env, "AUTORESEARCH_HELPER": address, "PYTHONPATH": paths}
    scorer.command = replace(scorer.command, env=env)
    scorer.policy = replace(scorer.policy, read=(*scorer.policy.read, helper))
    # The predictions have been checked for links, so from now on edited code may only read them.
    writable = tuple(path for path in run.policy.write if path != out)
    policy = replace(run.policy, read=(*run.policy.read, helper, out), write=writable)
    # With the scorer's own seed, edited code could work out the inputs before it is timed on them.
    seed = int.from_bytes(hashlib.sha256(env["AUTORESEARCH_SEED"].encode()).digest()) % 2**31
    template = replace(run.command, env={**run.command.env, "AUTORESEARCH_SEED": str(seed)}, timeout=math.inf)
    loop = asyncio.get_running_loop()
    tasks: list[asyncio.Task[None]] = []
    children: list[asyncio.Task[Exit]] = []

    async def accept(listener: socket.socket) -> None:
        while True:
            connection, _ = await loop.sock_accept(listener)
            tasks.append(asyncio.create_task(answer(connection)))

    async def answer(connection: socket.socket) -> None:
        with connection, suppress(ConnectionError):
            with ExitStack() as descriptors:
                argv, (stdin, stdout) = await _receive(connection, descriptors)
                # A path in the scorer's copy stands for the same file in the edited tree.
                argv = [word.replace(str(scorer.policy.copy), str(policy.copy)) for word in argv]
                command = replace(template, argv=tuple(argv), stdin=stdin, stdout=stdout)
                stderr = ByteTail(_STDERR_BYTES)
                child = asyncio.ensure_future(sandbox.run(command, policy, lambda _, data: stderr.add(data)))
                children.append(child)
                hang_up = asyncio.ensure_future(_readable(connection))
                try:
                    await asyncio.wait([child, hang_up], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    child.cancel()
                    hang_up.cancel()
                    await asyncio.wait([child, hang_up])
            if not child.cancelled():
                reply = {"status": child.result().status, "seconds": child.result().seconds}
                await loop.sock_sendall(connection, json.dumps(reply).encode() + b"\n" + bytes(stderr))

    with short_path(address) as short, socket.create_server(short, family=socket.AF_UNIX) as listener:
        listener.setblocking(False)
        tasks.append(asyncio.create_task(accept(listener)))
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait([*tasks, *children])  # an answer may be cancelled while its child is still dying
            for task in tasks:
                if not task.cancelled():
                    task.result()  # raises a `Fault` from starting a child, even if the scorer ignored it


async def _receive(connection: socket.socket, owner: ExitStack) -> tuple[list[str], list[int]]:
    await _readable(connection)
    request, descriptors, _, _ = socket.recv_fds(connection, _CHUNK, 2)
    for descriptor in descriptors:
        owner.callback(os.close, descriptor)
    while not request.endswith(b"\n"):
        if not (more := await asyncio.get_running_loop().sock_recv(connection, _CHUNK)):
            raise ConnectionAbortedError
        request += more
    return json.loads(request), descriptors


async def _readable(connection: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(connection)
