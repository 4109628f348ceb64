"""Finds the interpreters, compilers and libraries that a command needs from outside the system folders."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from autoresearch.sandbox import home
from autoresearch.sandbox.policy import Command, Policy

LIBRARY_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "PKG_CONFIG_PATH")
CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
# The folder above a `bin` is granted only if it holds one of these: many a tool keeps its login there instead.
_MARKS = ("lib", "lib64", "libexec", "installs")
_PROGRAM_FOLDER = re.compile(r"""["']([/~][^"']*/bin)/|(?<![^\s=;&|(])([/~]\S*/bin)/""")
_SYSTEM_PROGRAMS = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")


class Toolchains:
    """Remembers what each folder of programs needs, since looking takes longer than a launch."""

    def __init__(self) -> None:
        self._needs: dict[str, frozenset[str]] = {}

    def needed(self, command: Command, policy: Policy) -> set[str]:
        folders = {os.path.dirname(sys.executable), *_listed(command, ["PATH"])}
        folders |= {f"{path}/bin" for path in policy.inputs if os.path.isdir(f"{path}/bin")}
        folders |= {os.path.expanduser("".join(named)) for named in _PROGRAM_FOLDER.findall(" ".join(command.argv))}
        paths = {*home.tools().values(), *_listed(command, LIBRARY_PATHS + CERTIFICATES)}
        for folder in folders:
            # What a task wrote is never searched: a link or a note left there would widen its next command's allowed.
            if f"{folder}/".startswith((f"{policy.copy}/", f"{policy.temp}/")):
                continue
            if folder not in self._needs:
                self._needs[folder] = frozenset(map(str, _needs(Path(folder))))
            paths |= self._needs[folder]
        own, user = (f"{policy.copy}/", f"{policy.temp}/"), os.path.expanduser("~/")
        return {
            path for path in paths if not f"{path}/".startswith(own) and not user.startswith(os.path.join(path, ""))
        }


def _listed(command: Command, variables: Iterable[str]) -> list[str]:
    entries = (entry for name in variables for entry in command.env.get(name, "").split(os.pathsep))
    return [os.path.normpath(entry) for entry in entries if os.path.isabs(entry)]


def _needs(folder: Path) -> Iterator[Path]:
    """A folder of programs, what they link to, and the installations that these belong to."""
    if str(folder) in _SYSTEM_PROGRAMS:
        return
    with suppress(OSError):  # PATH often names folders that are missing, or another user's
        links = [Path(entry) for entry in os.scandir(folder) if entry.is_symlink() and entry.is_file()]
        yield folder
        targets = {link: link.resolve() for link in links}
        yield from (link for link, target in targets.items() if target.parent != folder)
        for programs in {folder, *(target.parent for target in targets.values())}:
            yield from _installation(programs)


def _installation(programs: Path) -> Iterator[Path]:
    prefix = programs.parent
    if programs.name not in ("bin", "sbin", "shims", "condabin") or prefix in (Path.home(), Path.home() / ".local"):
        return
    if not any((prefix / mark).is_dir() for mark in _MARKS):
        return
    yield prefix
    if (settings := prefix / "pyvenv.cfg").exists():
        for base in re.findall(r"^home *= *(/.*)", os.fsdecode(settings.read_bytes()), re.MULTILINE):
            yield from _installation(Path(base)) if Path(base) != programs else ()
    for listing in prefix.glob("lib/python*/site-packages/*.pth"):  # more folders that this Python imports from
        yield from map(Path, re.findall(r"^/.*\S", os.fsdecode(listing.read_bytes()), re.MULTILINE))
    for record in prefix.glob("lib/python*/site-packages/*.dist-info/direct_url.json"):
        with suppress(ValueError):
            origin = json.loads(record.read_bytes())
            if origin.get("dir_info", {}).get("editable"):  # another project of the user's, which this one may import
                yield Path(unquote(urlsplit(origin["url"]).path))
