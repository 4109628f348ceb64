"""One launch, as the harness sends it to the supervisor. This module loads there, so it imports little."""

import os
import sys
from collections.abc import Mapping
from typing import NamedTuple

from autoresearch.runners.confine import kernel


class Grants(NamedTuple):
    """What nono enforces, on a process that is about to become the command."""

    read: list[str]
    write: list[str]
    files: list[str] | None  # a further limit on where files may be read
    network: bool

    def apply(self) -> None:
        import nono_py

        granted = nono_py.CapabilitySet()
        for paths, mode in (self.read, nono_py.AccessMode.READ), (self.write, nono_py.AccessMode.READ_WRITE):
            for path in paths:
                try:
                    (granted.allow_path if os.path.isdir(path) else granted.allow_file)(path, mode)
                except FileNotFoundError:
                    continue  # a neighbour of something hidden, gone since it was listed
        if not self.network:
            granted.block_network()
        if sys.platform != "linux":
            nono_py.apply(granted)
            return
        kernel.drop_privileges()  # or root could read the environment of the harness
        if self.files is not None:
            kernel.read_files_only_in(self.files)
        (nono_py.apply if self.network else nono_py.apply_seccomp)(granted)  # Landlock alone leaves UDP open


class Launch(NamedTuple):
    argv: tuple[str, ...]
    env: Mapping[str, str]
    folder: str
    timeout: float
    cores: tuple[int, ...]
    background: bool
    grants: Grants | None = None

    def setting(self, **variables: str) -> "Launch":
        return self._replace(env={**self.env, **variables})
