"""Finds what edited code must not read: the paths that `task.hidden` matches, and secrets."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from autoresearch.errors import UsageError
from autoresearch.project.files import is_environment, points_to_folder, read_file, real
from autoresearch.project.folders import scan_if_readable, walk
from autoresearch.project.paths import is_secret, is_tool_metadata, matcher, stem, within

_SEARCH = 2_000  # how many of an input's names are checked, outermost first


def find_hidden(project: Path, hidden: Sequence[str]) -> list[str]:
    """Paths in the project are relative, and others absolute. Where a link is involved, its target is hidden too."""
    places: list[Path] = []
    patterns: list[str] = []
    for entry in hidden:
        is_path = entry.startswith(("/", "~/", "../"))
        if is_path:
            found = _expand(project / Path(entry).expanduser())
            if entry.startswith("../") and not any(map(os.path.lexists, found)):
                raise _no_match(entry)
            places += found
        # "/labels" is an absolute path, and also a pattern anchored at the project.
        if not is_path or (entry.startswith("/") and os.path.lexists(project / stem(entry))):
            patterns.append(entry)

    matches = list(_search(project, patterns))
    for pattern in patterns:
        if not pattern.startswith(("!", "/")) and not _matches_anything(project, pattern, matches):
            raise _no_match(pattern)
    places += [project / path for path in matches]

    paths = {_entry_for(project, each) for place in places for each in (place, real(place))}
    if outer := [path for path in paths if project.is_relative_to(project / path)]:
        raise UsageError(f"task.hidden covers {project / outer[0]}, which holds the whole project. Name less.")
    return sorted(path for path in paths if not within(path.rpartition("/")[0], paths))


def _expand(place: Path) -> list[Path]:
    place = Path(os.path.normpath(place))
    has_wildcard = stem(str(place)) != str(place).strip("/")
    return list(Path("/").glob(str(place)[1:])) if has_wildcard and not place.exists() else [place]


def _entry_for(project: Path, place: Path) -> str:
    return str(place.relative_to(project) if place.is_relative_to(project) else place)


def _search(project: Path, patterns: Sequence[str]) -> Iterator[str]:
    """The outermost matches, inputs included. It reads names only, in the folders where a pattern could match."""
    matches = matcher(patterns)
    anchors = [f"{stem(pattern)}/" for pattern in patterns if "/" in pattern.rstrip("/") and stem(pattern)]
    anywhere = len(anchors) < len(patterns)
    prefixes, followed = [""] if patterns else [], {project}
    for prefix in prefixes:
        for entry in scan_if_readable(project / prefix):
            is_dir = points_to_folder(entry)
            path = prefix + entry.name + "/" * is_dir
            if is_tool_metadata(path):
                continue
            if matches(path):
                yield path
            elif is_dir:
                leads_to_anchor = any(anchor.startswith(path) for anchor in anchors)
                in_reach = anywhere or path.startswith(tuple(anchors))
                if leads_to_anchor or (in_reach and _should_enter(Path(entry), project, followed)):
                    prefixes.append(path)


def _should_enter(folder: Path, project: Path, followed: set[Path]) -> bool:
    """Whether a search should enter: not installed packages, and a linked folder only once."""
    if folder.is_symlink():
        target = real(folder)
        if target in followed or project.is_relative_to(target):
            return False
        followed.add(target)
    return not is_environment(folder)


def _matches_anything(project: Path, pattern: str, matches: Sequence[str]) -> bool:
    """Whether the pattern matches something, perhaps inside a folder that another pattern hides."""
    return any(map(matcher([pattern]), matches)) or any(_search(project, [pattern]))


def _no_match(pattern: str) -> UsageError:
    return UsageError(
        f'task.hidden names "{pattern}", which matches nothing, so it would hide nothing. '
        "Correct it, or have task.setup create it."
    )


def holds_secret(entry: os.DirEntry[str]) -> bool:
    """Judged by its name, by its target's name if it is a link, and for a key file by its content."""
    target = real(Path(entry)) if entry.is_symlink() else None
    if entry.name.endswith((".pem", ".key")) and os.access(entry, os.R_OK):  # certificates have these names too
        file = read_file(target or Path(entry), 20_000)
        if file and b"PRIVATE KEY-----" in file.data:
            return True
    if target and (is_secret(target.name) or any(is_secret(f"{part}/") for part in target.parts)):
        return True
    return is_secret(entry.name + "/" * points_to_folder(entry))


def names_secret(path: Path) -> bool:
    return any(holds_secret(entry) for entry in scan_if_readable(path.parent) if entry.name == path.name)


def secrets_in(project: Path, path: str) -> list[str]:
    """The secrets inside an input. A repository's history counts as one, since it may hold hidden files."""

    def is_withheld(entry: os.DirEntry[str]) -> bool:
        return entry.name == ".git" or holds_secret(entry)

    if is_environment(project / path):
        return []
    entries = walk(
        project / path, lambda _, entry: not (is_withheld(entry) or is_environment(Path(entry))), scan_if_readable
    )
    return [f"{path}/{name}" for name, entry in islice(entries, _SEARCH) if is_withheld(entry)]
