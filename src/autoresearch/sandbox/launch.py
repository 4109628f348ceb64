"""A launch as the harness sends it to the supervisor, and the Linux system calls that restrict the new process.

The supervisor loads this module, so it imports little.
"""

import ctypes
import os
import signal
import struct
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

_libc = ctypes.CDLL(None, use_errno=True)

_PR_SET_PDEATHSIG, _PR_CAPBSET_DROP, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 1, 24, 36, 38
_CAPABILITY_VERSION, _CAP_DAC_OVERRIDE = 0x20080522, 1 << 1
_LANDLOCK_CREATE, _LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT = 444, 445, 446
_TRIES = 20
_ASK_VERSION = _PATH_BENEATH = 1
_READ_FILE, _REFER = 1 << 2, 1 << 13


class Grants(NamedTuple):
    """What nono enforces, on a process that is about to become the command."""

    read: list[str]
    write: list[str]
    files: list[str] | None  # a further limit on where files may be read
    network: bool

    def apply(self) -> None:
        if sys.platform == "linux":
            drop_privileges()  # otherwise root could read the environment of the harness
            if self.files is not None:
                read_files_only_in(self.files)
        for _ in range(_TRIES - 1):
            try:
                return self._enforce()
            except RuntimeError as error:  # a granted file, most often one in /tmp, went away in the meantime
                if "os error 2" not in str(error):
                    raise
        return self._enforce()

    def _enforce(self) -> None:
        import nono_py

        granted = nono_py.CapabilitySet()
        for paths, mode in (self.read, nono_py.AccessMode.READ), (self.write, nono_py.AccessMode.READ_WRITE):
            for path in paths:
                try:
                    (granted.allow_path if os.path.isdir(path) else granted.allow_file)(path, mode)
                except FileNotFoundError:
                    continue  # it was deleted after its folder was listed
        if not self.network:
            granted.block_network()
        needs_seccomp = sys.platform == "linux" and not self.network  # Landlock alone leaves UDP open
        (nono_py.apply_seccomp if needs_seccomp else nono_py.apply)(granted)


class Launch(NamedTuple):
    argv: tuple[str, ...]
    env: Mapping[str, str]
    folder: str
    timeout: float
    cores: tuple[int, ...]
    background: bool
    measure: tuple[str, ...] = ()
    grants: Grants | None = None

    def setting(self, **variables: str) -> "Launch":
        return self._replace(env={**self.env, **variables})


def adopt_orphans() -> None:
    """Descendants that lose their parent become our children, so that we can kill those that detach."""
    call_libc("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    call_libc("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def drop_privileges() -> None:
    """Root keeps only the right to override file modes: in a container, another user often owns the project."""
    call_libc("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    # While root's bounding set holds more than it does, each exec counts as setuid and turns address randomization on
    # again. Google Benchmark, which turns that off and restarts itself, would then never begin.
    with suppress(OSError):  # we are not root, or there are no more capabilities
        for capability in (each for each in range(64) if 1 << each != _CAP_DAC_OVERRIDE):
            call_libc("prctl", _PR_CAPBSET_DROP, capability, 0, 0, 0)
    header = struct.pack("Ii", _CAPABILITY_VERSION, 0)
    held = ctypes.create_string_buffer(24)
    call_libc("capget", header, held)
    kept = struct.unpack("6I", held.raw)[0] & _CAP_DAC_OVERRIDE
    call_libc("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


def read_files_only_in(paths: Iterable[str]) -> None:
    """Add a Landlock layer that governs reading files and nothing else, so that folders can still be listed."""
    # A layer that does not grant _REFER forbids moving a file to another folder. The first version lacks that right.
    moving = _REFER if call_libc("syscall", _LANDLOCK_CREATE, 0, 0, _ASK_VERSION) > 1 else 0
    layer = call_libc("syscall", _LANDLOCK_CREATE, struct.pack("Q", _READ_FILE | moving), 8, 0)
    for path in paths:
        with suppress(FileNotFoundError, PermissionError):  # what we cannot reach needs no rule
            target = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            rights = _READ_FILE | moving if os.path.isdir(target) else _READ_FILE
            call_libc("syscall", _LANDLOCK_ADD_RULE, layer, _PATH_BENEATH, struct.pack("=Qi", rights, target), 0)
            os.close(target)
    call_libc("syscall", _LANDLOCK_RESTRICT, layer, 0)


def call_libc(function: str, *arguments: object) -> int:
    result: int = getattr(_libc, function)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result
