"""Confinement by Landlock or Seatbelt. These can only grant, so a path is hidden by granting all its neighbours."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress

from autoresearch.sandbox.access import Access, AccessRules, Rules, accelerators, changes, parents
from autoresearch.sandbox.launch import Grants
from autoresearch.sandbox.policy import Policy

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/shm")


def grants(policy: Policy, allowed: AccessRules) -> Grants:
    rules = dict(allowed.rules)
    if policy.trusted:
        # The copy cannot take the project's place here, and the user's command may name a script in it.
        rules[allowed.project] = Access.READ
    else:
        gpus = accelerators()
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


def _may_show_names(hidden: str) -> bool:
    """Names in a hidden folder may give labels away. But Python imports nothing from a folder that it cannot list."""
    return sys.platform == "linux" and (
        os.path.isfile(hidden) or bool(re.search(r"/(site|dist)-packages/|/\.git$", hidden))
    )


def _pieces(rules: Rules) -> Iterator[tuple[str, Access]]:
    """Grants that add up to the rules."""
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
