"""A three-way merge that is exact to the line: unlike git's, it accepts changes to neighbouring lines."""

from io import BytesIO
from typing import NamedTuple

from pygit2 import Patch
from pygit2.enums import DiffOption


class _Hunk(NamedTuple):
    """The base's lines from `start` up to `end` become `lines`."""

    start: int
    end: int
    lines: tuple[bytes, ...]

    @property
    def grows(self) -> bool:
        return len(self.lines) > self.end - self.start


def merge_lines(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Both sides' changes, byte for byte; None if they changed the same lines in different ways."""
    if base in (ours, theirs) or ours == theirs:
        return theirs if ours == base else ours
    if any(b"\0" in side for side in (base, ours, theirs)):
        return None

    hunks: list[_Hunk] = []
    for hunk in sorted(_hunks(base, ours) | _hunks(base, theirs)):
        if hunks and _collide(hunks[-1], hunk):
            if not (both := _covering(hunks.pop(), hunk)):
                return None
            hunk = both
        hunks.append(hunk)

    lines = _lines(base)
    for start, end, replacement in reversed(hunks):
        lines[start:end] = replacement
    # One side may have added lines after the one whose line break the other side took away.
    return b"".join(lines) if all(line.endswith(b"\n") for line in lines[:-1]) else None


def distance(old: bytes, new: bytes) -> int:
    """How many lines are removed or added on the way from one to the other."""
    return sum(hunk.end - hunk.start + len(hunk.lines) for hunk in _hunks(old, new))


def _lines(data: bytes) -> list[bytes]:
    return BytesIO(data).readlines()  # as in git, a lone \r ends no line


def _hunks(base: bytes, side: bytes) -> set[_Hunk]:
    lines = _lines(side)
    hunks = set()
    for hunk in Patch.create_from(base, side, flag=DiffOption.FORCE_TEXT, context_lines=0).hunks:
        # A unified diff counts from 1, but gives an empty range as the line before it.
        start = hunk.old_start - bool(hunk.old_lines)
        added = lines[hunk.new_start - 1 :][: hunk.new_lines]
        if hunk.old_lines == hunk.new_lines:  # split by line, since both sides may make some of these changes
            hunks |= {_Hunk(at, at + 1, (line,)) for at, line in enumerate(added, start)}
        else:
            hunks.add(_Hunk(start, start + hunk.old_lines, tuple(added)))
    return hunks


def _collide(first: _Hunk, second: _Hunk) -> bool:
    """Whether they overlap, or one inserts at a place where the other may be inserting too."""
    inserts = first.start == first.end or second.start == second.end
    return second.start < first.end or (second.start == first.end and inserts and first.grows and second.grows)


def _covering(first: _Hunk, second: _Hunk) -> _Hunk | None:
    """The hunk that starts or ends with the whole of the other's change, if either does."""
    for inner, outer in ((first, second), (second, first)):
        count = len(inner.lines)
        at_start = inner.start == outer.start and inner.end <= outer.end and outer.lines[:count] == inner.lines
        at_end = inner.end == outer.end and inner.start >= outer.start and outer.lines[-count:] == inner.lines
        is_exact = inner.start == inner.end or (inner.start, inner.end) != (outer.start, outer.end)
        if count >= inner.end - inner.start and is_exact and (at_start or at_end):
            return outer
    return None
