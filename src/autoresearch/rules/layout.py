"""Code as a form to fill in: fixed text, with a gap for each knob."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from autoresearch.rules.domains import Knob

Point = tuple[str, ...]  # a literal for each knob

_NUMERALS = str.maketrans("", "", "0123456789._+-eE")


def outline(files: Mapping[str, str]) -> int:
    """A quick fingerprint that no turn of a knob changes. Code with another outline has another layout."""
    unmarked = {path: [line for line in text.splitlines() if "tune:" not in line] for path, text in files.items()}
    return hash(frozenset((path, "\n".join(lines).translate(_NUMERALS)) for path, lines in unmarked.items()))


@dataclass(frozen=True)
class Layout:
    knobs: list[Knob]
    fixed: dict[str, list[str]]  # for each file, the text before, between and after its knobs

    @classmethod
    def of(cls, files: Mapping[str, str], knobs: Sequence[Knob]) -> Self:
        knobs = sorted(knobs, key=lambda knob: (knob.path, knob.start))
        fixed = {}
        for path, text in sorted(files.items()):
            cuts = [0, *(at for knob in knobs if knob.path == path for at in (knob.start, knob.end)), len(text)]
            fixed[path] = [text[start:end] for start, end in pairwise(cuts)][::2]
        return cls(knobs, fixed)

    def read(self, files: Mapping[str, str]) -> Point | None:
        """The knobs' values in these files. None if anything else in them differs."""
        if files.keys() != self.fixed.keys():
            return None
        values = []
        for path, (first, *others) in self.fixed.items():
            text, at = files[path], len(first)
            for count, fixed in enumerate(others, 1):
                end = text.find(fixed, at + 1) if count < len(others) else len(text) - len(fixed)
                values.append(text[at:end])
                at = end + len(fixed)
        point = tuple(values)
        fits = all(value in knob.domain for knob, value in zip(self.knobs, point, strict=True))
        return point if fits and self.write(point) == files else None

    def write(self, point: Point) -> dict[str, str]:
        values = iter(point)
        return {
            path: first + "".join(next(values) + fixed for fixed in others)
            for path, (first, *others) in self.fixed.items()
        }
