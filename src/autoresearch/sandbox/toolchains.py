"""Finds the interpreters, compilers and libraries that a command needs from outside the system folders."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from autoresearch.sandbox import home
from autoresearch.sandbox.access import within
from autoresearch.sandbox.policy import Policy

LIBRARY_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "PKG_CONFIG_PATH")
CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
# The folder above a `bin` is granted only if it holds one of these. Otherwise it may be where a tool keeps its login.
_MARKS = ("lib", "lib64", "libexec", "installs")
_PROGRAM_FOLDER = re.compile(r"""["']([/~][^"']*/bin)/|(?<![^\s=;&|(])([/~]\S*/bin)/""")
_SYSTEM_PROGRAMS = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")


class Toolchains:
    """Remembers what each folder of programs needs, since looking takes longer than a launch."""

    def __init__(self) -> None:
        self._needs = cache(lambda folder, missing: frozenset(map(str, _needs(Path(folder), missing))))

    def needed(self, commands: Iterable[str], env: Mapping[str, str], policy: Policy) -> set[str]:
        # What a task wrote is never searched: a link or a .pth file there would widen its next command's access.
        own, user = (f"{policy.copy}/", f"{policy.temp}/"), os.path.expanduser("~/")
        paths = {*home.tools().values(), *_listed(env, LIBRARY_PATHS + CERTIFICATES)}
        for folder in _program_folders(commands, env, policy) - policy.missing:
            if not f"{folder}/".startswith(own):
                paths |= self._needs(folder, policy.missing)
        return {
            path
            for path in paths - policy.missing
            if not f"{path}/".startswith(own) and not user.startswith(os.path.join(path, ""))
        }


def missing_paths(commands: Sequence[str], policy: Policy) -> list[str]:
    """The paths outside the project that these commands would be granted, if an agent created them."""
    folders = _program_folders(commands, os.environ, policy)
    paths = {
        *folders,
        *(os.path.join(os.path.dirname(folder), mark) for folder in folders for mark in _MARKS),
        *Toolchains().needed(commands, os.environ, policy),
        *home.usual_caches().values(),
        *map(str, (*policy.inputs, *policy.read, *policy.write)),
    }
    project = os.path.realpath(policy.project)
    return sorted(path for path in paths if not os.path.exists(path) and not within(os.path.realpath(path), project))


def _program_folders(commands: Iterable[str], env: Mapping[str, str], policy: Policy) -> set[str]:
    return {
        os.path.dirname(sys.executable),
        *_listed(env, ["PATH"]),
        *(f"{path}/bin" for path in policy.inputs if os.path.isdir(f"{path}/bin")),
        *(os.path.expanduser("".join(named)) for named in _PROGRAM_FOLDER.findall(" ".join(commands))),
    }


def _listed(env: Mapping[str, str], variables: Iterable[str]) -> list[str]:
    entries = (entry for name in variables for entry in env.get(name, "").split(os.pathsep))
    return [os.path.normpath(entry) for entry in entries if os.path.isabs(entry)]


def _needs(folder: Path, missing: frozenset[str]) -> Iterator[Path]:
    """A folder of programs, what they link to, and the installations that these belong to."""
    if str(folder) in _SYSTEM_PROGRAMS:
        return
    with suppress(OSError):  # PATH often names folders that are missing, or another user's
        links = [Path(entry) for entry in os.scandir(folder) if entry.is_symlink() and entry.is_file()]
        yield folder
        targets = {link: link.resolve() for link in links}
        yield from (link for link, target in targets.items() if target.parent != folder)
        for programs in {folder, *(target.parent for target in targets.values())}:
            yield from _installation(programs, missing)


def _installation(programs: Path, missing: frozenset[str]) -> Iterator[Path]:
    prefix = programs.parent
    if programs.name not in ("bin", "sbin", "shims", "condabin") or prefix in (Path.home(), Path.home() / ".local"):
        return
    if not any((prefix / mark).is_dir() and str(prefix / mark) not in missing for mark in _MARKS):
        return
    yield prefix
    if (settings := prefix / "pyvenv.cfg").exists():
        for base in re.findall(r"^home *= *(/.*)", os.fsdecode(settings.read_bytes()), re.MULTILINE):
            yield from _installation(Path(base), missing) if Path(base) != programs else ()
    for listing in prefix.glob("lib/python*/site-packages/*.pth"):  # more folders that this Python imports from
        yield from map(Path, re.findall(r"^/.*\S", os.fsdecode(listing.read_bytes()), re.MULTILINE))
    for record in prefix.glob("lib/python*/site-packages/*.dist-info/direct_url.json"):
        with suppress(ValueError):
            origin = json.loads(record.read_bytes())
            if origin.get("dir_info", {}).get("editable"):  # another project of the user's, which this one may import
                yield Path(unquote(urlsplit(origin["url"]).path))
