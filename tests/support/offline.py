"""A network namespace with only loopback, for programs that might call out."""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

UNSHARE = ["unshare", "--map-current-user", "--keep-caps", "--net"]
# Brings loopback up, hands out a listener that lives in the namespace, and holds the namespace until hung up on.
HOLDER = """
import fcntl, socket, struct, sys
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
outside = socket.socket(fileno=0)
socket.send_fds(outside, [b"."], [listener.fileno()])
outside.recv(1)
"""


@cache
def can_isolate() -> bool:
    probe = " ".join([*UNSHARE, "nsenter", "--version"])
    return subprocess.run(probe, shell=True, capture_output=True).returncode == 0


@contextmanager
def loopback_only(port: int) -> Iterator[tuple[list[str], socket.socket]]:
    """The words that run a command in a new namespace, and a socket that listens on `port` in there."""
    ours, theirs = socket.socketpair()
    with subprocess.Popen([*UNSHARE, sys.executable, "-IS", "-c", HOLDER, str(port)], stdin=theirs) as holder, ours:
        theirs.close()
        _, (descriptor,), _, _ = socket.recv_fds(ours, 1, 1)
        with socket.socket(fileno=descriptor) as listener:
            listener.set_inheritable(False)
            yield ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"], listener
