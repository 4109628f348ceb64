"""From `task.hidden` to the paths that it means."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from autoresearch.model.errors import UsageError
from autoresearch.rules.paths import is_litter, matcher, stem, within
from autoresearch.store.files import is_environment, points_to_folder, real


def find_hidden(project: Path, hidden: Sequence[str]) -> list[str]:
    """Paths in the project are relative, and others absolute. Where a link is involved, its target is hidden too."""
    places: list[Path] = []
    patterns: list[str] = []
    for entry in hidden:
        is_place = entry.startswith(("/", "~/", "../"))
        if is_place:
            found = _expand(project / Path(entry).expanduser())
            if entry.startswith("../") and not any(map(os.path.lexists, found)):
                raise _typo(entry)
            places += found
        # "/labels" is an absolute path, and also a pattern anchored at the project.
        if not is_place or (entry.startswith("/") and os.path.lexists(project / stem(entry))):
            patterns.append(entry)

    matches = list(_search(project, patterns))
    for pattern in patterns:
        if not pattern.startswith(("!", "/")) and not _is_met(project, pattern, matches):
            raise _typo(pattern)
    places += [project / path for path in matches]

    paths = {_from(project, place) for place in places} | {_from(project, real(place)) for place in places}
    if outer := [path for path in paths if project.is_relative_to(project / path)]:
        raise UsageError(f"task.hidden covers {project / outer[0]}, which holds the whole project. Name less.")
    return sorted(path for path in paths if not within(path.rpartition("/")[0], paths))


def _expand(place: Path) -> list[Path]:
    place = Path(os.path.normpath(place))
    has_wildcard = stem(str(place)) != str(place).strip("/")
    return list(Path("/").glob(str(place)[1:])) if has_wildcard and not place.exists() else [place]


def _from(project: Path, place: Path) -> str:
    return str(place.relative_to(project) if place.is_relative_to(project) else place)


def _search(project: Path, patterns: Sequence[str]) -> Iterator[str]:
    """The outermost matches, inputs included. It reads names only, in the folders where a pattern could match."""
    matches = matcher(patterns)
    routes = [f"{stem(pattern)}/" for pattern in patterns if "/" in pattern.rstrip("/") and stem(pattern)]
    anywhere = len(routes) < len(patterns)
    prefixes, followed = [""] if patterns else [], {project}
    for prefix in prefixes:
        try:
            entries = list(os.scandir(project / prefix))
        except PermissionError:
            continue  # no task can list it either
        for entry in entries:
            is_dir = points_to_folder(entry)
            path = prefix + entry.name + "/" * is_dir
            if is_litter(path):
                continue
            if matches(path):
                yield path
            elif is_dir:
                on_route = any(route.startswith(path) for route in routes)
                in_reach = anywhere or path.startswith(tuple(routes))
                if on_route or (in_reach and _is_new(Path(entry), project, followed)):
                    prefixes.append(path)


def _is_new(folder: Path, project: Path, followed: set[Path]) -> bool:
    """Whether a search should enter: not installed packages, and a linked folder only once."""
    if folder.is_symlink():
        target = real(folder)
        if target in followed or project.is_relative_to(target):
            return False
        followed.add(target)
    return not is_environment(folder)


def _is_met(project: Path, pattern: str, matches: Sequence[str]) -> bool:
    """Whether the pattern matches something, perhaps inside a folder that another pattern hides."""
    return any(map(matcher([pattern]), matches)) or any(_search(project, [pattern]))


def _typo(pattern: str) -> UsageError:
    return UsageError(
        f'task.hidden names "{pattern}", which matches nothing, so it would hide nothing. '
        "Correct it, or have task.setup create it."
    )
