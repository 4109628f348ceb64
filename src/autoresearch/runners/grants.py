"""The policy that a run's settings and snapshot add up to."""
# ruff: noqa: PTH110, PTH111, PTH208

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from autoresearch.model.config import SandboxSettings
from autoresearch.model.records import Snapshot
from autoresearch.runners.confine.home import download_caches
from autoresearch.runners.confine.view import within
from autoresearch.runners.policy import Policy
from autoresearch.store.runs import HOME


def base_policy(
    settings: SandboxSettings,
    snapshot: Snapshot,
    project: Path,
    copy: Path,
    temp: Path,
    *,
    scorer: bool = False,
    first_run: bool = False,
) -> Policy:
    def located(names: Iterable[str]) -> tuple[Path, ...]:
        return tuple(Path(os.path.normpath(project / os.path.expanduser(name))) for name in names)

    inputs, read, write, hidden = map(located, (snapshot.inputs, settings.read, settings.write, snapshot.hidden))
    if scorer:
        inputs += tuple(path for path in hidden if path.is_relative_to(project) and path not in inputs)
        read += tuple(path for path in hidden if not path.is_relative_to(project))
        hidden = ()
    secrets = tuple(path for path in located(snapshot.secrets) if path not in read + write)
    caches = tuple(_caches(to_fill=first_run)) if settings.enabled else ()
    return Policy(
        copy=copy,
        project=project,
        temp=temp,
        inputs=inputs,
        read=read if first_run else read + caches,
        write=write + caches if first_run else write,
        hidden=(*hidden, *_where_cached(hidden), *secrets, project / HOME, *_git_history(project)),
        network=settings.network or first_run,
    )


def _caches(*, to_fill: bool) -> Iterator[Path]:
    """The download caches that hold something, or all of them if they are about to be filled."""
    for cache in download_caches().values():
        with suppress(OSError):  # it is missing, or the home folder is read-only
            if to_fill:
                Path(cache).mkdir(parents=True, exist_ok=True)
            if to_fill or os.listdir(cache):
                yield Path(cache)


def _where_cached(hidden: tuple[Path, ...]) -> Iterator[Path]:
    """A path named by a download cache's usual place is hidden wherever that cache really is."""
    for place, cache in download_caches().items() if hidden else ():
        usual = os.path.expanduser(f"~/{place}")
        for path in map(str, hidden):
            if within(path, usual):
                yield Path(cache + path.removeprefix(usual))
            elif within(usual, path):
                yield Path(cache)


def _git_history(project: Path) -> list[Path]:
    """It may hold hidden files, and it lies outside a project that is a repository's subfolder or work tree."""
    found = [folder / ".git" for folder in (project, *project.parents) if os.path.exists(folder / ".git")]
    for pointer in filter(Path.is_file, list(found)):
        store = (pointer.parent / os.fsdecode(pointer.read_bytes()).removeprefix("gitdir:").strip()).resolve()
        found.append(store.parent.parent if store.parent.name == "worktrees" else store)
    return found
