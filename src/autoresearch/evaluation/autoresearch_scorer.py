"""Lets a scorer call and time edited code without importing it.

Edited code runs in a confined child, in the edited tree, where it cannot read hidden paths. Only JSON comes back.
The runner puts this module on the scorer's path, so it needs the standard library alone, from Python 3.8 on.
"""

from __future__ import annotations

import array
import importlib.util
import json
import math
import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

__all__ = ["Candidate", "CandidateError", "Completed", "run"]

_LARGEST_OUTPUT = 1 << 28


class CandidateError(Exception):
    """The edited code raised, died, or gave something that is not JSON."""


class Completed(NamedTuple):
    returncode: int  # negative for a signal
    stdout: bytes
    stderr: bytes  # its last megabyte
    seconds: float


@contextmanager
def short_path(path: str) -> Iterator[str]:
    """A short name for a socket's path. The limit is about 100 bytes, which a deep TMPDIR would pass."""
    folder = os.open(Path(path).parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{Path(path).name}" if sys.platform == "linux" else path
    finally:
        os.close(folder)


def run(command: str, input: bytes = b"") -> Completed:
    """Run a shell command in the edited tree."""
    child = _Child(["/bin/sh", "-c", command])
    try:
        threading.Thread(target=child.send, args=(input,), kwargs={"last": True}, daemon=True).start()
        stdout = child.stdout.read(_LARGEST_OUTPUT)
        if len(stdout) == _LARGEST_OUTPUT:
            raise CandidateError(f"`{command}` printed more than {_LARGEST_OUTPUT >> 20} MB")
        return child.wait()._replace(stdout=stdout)
    finally:
        child.close()


class Candidate:
    """A Python file of the edited tree, imported in a child. Its path is relative to the project."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.seconds = 0.0  # the last call's wall time, by the scorer's clock, with the passing of values
        self._name = os.fspath(path)
        self._child = _Child([sys.executable, __file__, self._name])
        try:
            self._exchange(b"")  # wait for the import, so that no call is charged for it
        except CandidateError:
            self.close()
            raise

    def call(self, function: str, /, *args: Any, **kwargs: Any) -> Any:
        """Arrays travel as lists. A result that holds nan or inf is an error, since it could pass any check."""
        return self._exchange(_encode([function, args, kwargs]))

    def close(self) -> None:
        self._child.send(b"", last=True)
        self._child.close()

    def __enter__(self) -> Candidate:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _exchange(self, request: bytes) -> Any:
        began = time.perf_counter()
        self._child.send(request)
        line = self._child.stdout.readline(_LARGEST_OUTPUT)
        self.seconds = time.perf_counter() - began
        if not line:
            ended = self._child.wait()
            said = ended.stderr[-2000:].decode(errors="replace")
            raise CandidateError(f"{self._name} ended with status {ended.returncode}\n{said}")
        try:
            error, result = json.loads(line, parse_float=_finite, parse_constant=_finite)
        except (ValueError, TypeError, RecursionError) as problem:
            raise CandidateError(f"{self._name} gave an answer that is not JSON: {problem}") from None
        if error:
            raise CandidateError(f"{self._name} raised:\n{error}")
        return result


class _Child:
    """A process that the harness starts for us. Our pipes lead straight to it."""

    def __init__(self, argv: list[str]) -> None:
        if "AUTORESEARCH_HELPER" not in os.environ:
            raise RuntimeError("autoresearch_scorer works only under task.score. Try it with `autoresearch check`.")
        self._connection = socket.socket(socket.AF_UNIX)
        with short_path(os.environ["AUTORESEARCH_HELPER"]) as address:
            self._connection.connect(address)
        (its_input, our_output), (our_input, its_output) = os.pipe(), os.pipe()
        request = _encode(argv)
        rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [its_input, its_output]))
        self._connection.sendmsg([request[:1]], [rights])
        self._connection.sendall(request[1:])
        os.close(its_input)
        os.close(its_output)
        self._stdin, self.stdout = os.fdopen(our_output, "wb"), os.fdopen(our_input, "rb")
        self._ended: Completed | None = None

    def send(self, data: bytes, last: bool = False) -> None:
        with suppress(BrokenPipeError):  # it has stopped reading; what it printed tells why
            if data:
                self._stdin.write(data)
                self._stdin.flush()
        with suppress(BrokenPipeError):
            if last:
                self._stdin.close()

    def wait(self) -> Completed:
        if self._ended is None:
            with self._connection.makefile("rb") as answer:
                fields = json.loads(answer.readline())
                self._ended = Completed(fields["status"], b"", answer.read(), fields["seconds"])
        return self._ended

    def close(self) -> None:
        """Returns once it has ended, so that it cannot disturb what is timed next."""
        self.stdout.close()
        with suppress(OSError), self._connection:
            self._connection.shutdown(socket.SHUT_WR)
            while self._connection.recv(1 << 16):
                pass


def _finite(text: str) -> float:
    if not math.isfinite(float(text)):
        raise ValueError(f"it holds {text}")
    return float(text)


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"a {type(value).__name__} is not a JSON value")
    return value.tolist()


def _encode(value: Any) -> bytes:
    return json.dumps(value, default=_plain, separators=(",", ":")).encode() + b"\n"


def _serve(path: Path) -> None:
    """The child's side. Edited code may print and read as it likes, so calls use other descriptors."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[:1] = [str(path.parent), str(Path.cwd())]
    spec = importlib.util.spec_from_file_location(path.stem, path)
    if spec is None or spec.loader is None:
        sys.exit(f"{path.name} is not a Python file; use run() for other programs")
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    reply = _encode([None, None])
    while replies.write(reply):
        replies.flush()
        if not (request := requests.readline()):
            return
        function, args, kwargs = json.loads(request)
        try:
            reply = _encode([None, getattr(module, function)(*args, **kwargs)])
        except Exception:  # whatever edited code raises is an answer for the scorer
            reply = _encode([traceback.format_exc()[-2000:], None])


if __name__ == "__main__":
    _serve(Path(sys.argv[1]).absolute())
