"""What a policy lets a process see, as rules that any mechanism can translate."""

import os
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from functools import cache
from glob import glob
from pathlib import Path

from autoresearch.sandbox import home
from autoresearch.sandbox.policy import Policy
from autoresearch.sandbox.scratch import scratch_root

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys", "/etc/resolv.conf"),
    *("/nix/store", "/gnu/store", "/snap", "/run/current-system", "/run/opengl-driver", "/var/cache/fontconfig"),
    *("/System/Library", "/Library", "/Applications/Xcode.app", "/private/var/db/timezone", "/private/var/select"),
)
_SYSTEM_SECRETS = ("/etc/shadow*", "/etc/gshadow*", "/etc/ssh/*_key", "/etc/ssl/private/*", "/etc/environment")
_ACCELERATORS = ("/dev/nvidia*", "/dev/dri", "/dev/kfd", "/dev/dxg", "/dev/accel*", "/dev/infiniband")


class Access(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


# By resolved path. A rule holds for everything below it, down to the next rule.
Rules = dict[str, Access]


class AccessRules:
    def __init__(self, policy: Policy, toolchains: Iterable[str], scratch: Path) -> None:
        self.links: dict[str, str] = {}  # the symbolic links on the way to what is granted, with their targets
        self.project = self._resolve(policy.project)
        self.copy = self._resolve(policy.copy)
        self._own = (f"{policy.copy}/", f"{policy.temp}/")
        # A trusted program may write exactly where an evaluation cannot read, so both follow the same steps.
        # Each step may overrule those before it.
        elsewhere = Access.WRITE if policy.trusted else Access.NONE
        self.rules: Rules = {"/": elsewhere}
        self._grant(_system(), Access.READ)
        tools = [path for path in map(self._resolve, toolchains) if not within(path, self.project)]
        self.rules |= dict.fromkeys(filter(os.path.exists, tools), Access.READ)
        self.rules |= dict.fromkeys(_existing([Path.home(), *home.credentials()]), elsewhere)
        if policy.trusted:
            self.rules["/dev"] = Access.WRITE
            self._grant(home.usual_caches().values(), Access.READ)  # an empty one too, which `read` leaves out
        else:
            self._close([*_system_secrets(), *(f"{tool}/.env" for tool in tools)])
        self._close([self.project, scratch, scratch_root()])
        self._grant([*policy.read, *policy.inputs], Access.READ)
        self._grant(policy.write, Access.READ if policy.trusted else Access.WRITE)
        hidden = self._close(policy.hidden)
        below = tuple(f"{path}/" for path in hidden)
        self.rules = {path: access for path, access in self.rules.items() if not path.startswith(below)}
        self.rules |= dict.fromkeys(
            map(self._resolve, filter(None, [policy.copy, policy.temp, policy.notes])), Access.WRITE
        )

    def _grant(self, paths: Iterable[str | Path], access: Access) -> None:
        for path in paths:
            # A path in the copy or in TMPDIR needs no rule, and a task may have replaced it with a link to anywhere.
            if os.path.exists(path) and not str(path).startswith(self._own):
                self.rules[self._resolve(path)] = access

    def _close(self, paths: Iterable[str | Path]) -> list[str]:
        closed = _existing(paths)
        self.rules |= dict.fromkeys(closed, Access.NONE)
        return closed

    def _resolve(self, path: str | Path) -> str:
        """The real path. Notes the links on the way, since bubblewrap has to create them again."""
        real, parts, hops = "/", str(path).split("/"), 0
        while parts and hops < 40:
            step = os.path.normpath(os.path.join(real, parts.pop(0)))
            if os.path.islink(step):
                target = self.links[step] = os.readlink(step)
                real, parts, hops = "/" if target.startswith("/") else real, target.split("/") + parts, hops + 1
            else:
                real = step
        return real


def _existing(paths: Iterable[str | Path]) -> list[str]:
    return [os.path.realpath(path) for path in paths if os.path.exists(path)]


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def parents(path: str) -> Iterator[str]:
    while path != "/":
        path = path.rpartition("/")[0] or "/"
        yield path


def access_to(path: str, rules: Mapping[str, Access]) -> Access:
    return next(rules[place] for place in (path, *parents(path)) if place in rules)


def changes(rules: Rules) -> Rules:
    """The rules that differ from the one above them, parents first."""
    kept = {"/": rules["/"]}
    for path, access in sorted(rules.items()):
        if access != access_to(path, kept):
            kept[path] = access
    return kept


def accelerators() -> list[str]:
    return [device for pattern in _ACCELERATORS for device in glob(pattern)]


@cache
def _system() -> list[str]:
    return [path for path in _SYSTEM if os.path.exists(path)]


@cache
def _system_secrets() -> list[str]:
    """The system's secret files that this user can read, as root can."""
    found = (path for pattern in _SYSTEM_SECRETS for path in glob(pattern))
    return [path for path in found if os.access(path, os.R_OK) and os.path.getsize(path)]
