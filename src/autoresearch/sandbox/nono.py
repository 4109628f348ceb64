"""Confinement by Landlock or Seatbelt. These can only grant, so a path is hidden by granting all beside it."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from autoresearch.project.folders import is_folder, remove
from autoresearch.sandbox.access import Access, AccessRules, Rules, accelerators, access_to, changes, parents
from autoresearch.sandbox.launch import Grants
from autoresearch.sandbox.policy import Policy

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/shm")


def grants(policy: Policy, allowed: AccessRules) -> Grants:
    rules = dict(allowed.rules)
    if policy.trusted:
        # The copy cannot take the project's place here, and the user's command may name a script in it.
        rules[allowed.project] = Access.READ
    else:
        gpus = accelerators() if policy.accelerators else []
        rules |= {os.path.realpath(device): Access.WRITE for device in (*_DEVICES, *gpus) if os.path.exists(device)}
        rules["/proc"] = Access.WRITE if gpus else Access.READ  # CUDA names its threads through /proc
    rules = changes(rules)

    # A folder that is granted piece by piece cannot be listed. Where names may show, a second layer hides the contents.
    listed = [path for path, access in rules.items() if not access and _may_show_names(path)]
    granted = list(_pieces(rules | dict.fromkeys(listed, Access.READ)))
    files = _pieces({"/": Access.READ} | dict.fromkeys(listed, Access.NONE))
    return Grants(
        read=[path for path, access in granted if access == Access.READ],
        write=[path for path, access in granted if access == Access.WRITE],
        files=[path for path, _ in files] if listed else None,
        network=policy.network or policy.trusted,
    )


@contextmanager
def writable_home(mirror: Path, rules: Rules) -> Iterator[Path]:
    """A home folder for a trusted program, which needs to create files in it.

    Landlock allows that only in a folder with nothing protected below it. So the program gets a mirror, with links to
    the real entries, and what it creates there is moved to the real home folder afterwards.
    """
    above = {parent for path, access in rules.items() if access < Access.WRITE for parent in parents(path)}
    mirrored = {folder for folder in above if access_to(folder, rules) == Access.WRITE}

    def link(real: str, shown: Path) -> None:
        shown.mkdir()
        for name in os.listdir(real):
            if f"{real}/{name}" in mirrored:
                link(f"{real}/{name}", shown / name)
            else:
                os.symlink(f"{real}/{name}", f"{shown}/{name}")

    def move_back(real: str, shown: Path) -> None:
        with suppress(OSError), os.scandir(shown) as entries:
            for entry in (entry for entry in entries if not entry.is_symlink()):
                place = f"{real}/{entry.name}"
                if place in mirrored:
                    move_back(place, Path(entry))
                elif access_to(os.path.realpath(place), rules) == Access.WRITE and not os.path.isdir(place):
                    with suppress(OSError):  # the program could not have written there either
                        shutil.move(entry, place)

    home = os.path.realpath(Path.home())
    if home not in mirrored or home == "/":
        yield Path.home()
        return
    remove(mirror)
    link(home, mirror)
    try:
        yield mirror
    finally:
        if is_folder(mirror):
            move_back(home, mirror)


def _may_show_names(hidden: str) -> bool:
    """Whether to let a hidden path be listed, which keeps the folders above it listable, as Python's imports need.

    Most hidden folders are not, since the names in them may give the labels away.
    """
    return sys.platform == "linux" and (
        os.path.isfile(hidden) or bool(re.search(r"/(site|dist)-packages/|/\.git$", hidden))
    )


def _pieces(rules: Rules) -> Iterator[tuple[str, Access]]:
    """Grants that add up to the rules. A folder with less access somewhere below it is granted entry by entry."""
    least: Rules = {}  # for each folder, the least access to anything below it
    for path, access in rules.items():
        for parent in parents(path):
            least[parent] = min(access, least.get(parent, access))

    def split(path: str, access: Access) -> Iterator[tuple[str, Access]]:
        whole = min(access, least.get(path, access))
        if whole:
            yield path, whole
        if whole < access:
            with suppress(PermissionError, FileNotFoundError), os.scandir(path) as entries:
                for entry in entries:
                    if entry.path not in rules and not entry.is_symlink():  # a grant would follow the link
                        yield from split(entry.path, access)

    for path, access in rules.items():
        yield from split(path, access)
