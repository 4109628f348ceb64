"""Finds the knobs, which are the values that the tuner may change, and writes other values in their place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from autoresearch.errors import UsageError
from autoresearch.project.scope import respects_blocks
from autoresearch.tuner.hyperparameters import guess_knobs, off_limits
from autoresearch.tuner.ranges import Knob
from autoresearch.tuner.tune_comments import read_tune_comments

Point = tuple[str, ...]  # a literal for each knob

_NUMERALS = str.maketrans("", "", "0123456789._+-eE")


def structure_hash(files: Mapping[str, str]) -> int:
    """A quick hash that ignores numbers and tune comments. Code with another hash differs in more than its knobs."""
    unmarked = {path: [line for line in text.splitlines() if "tune:" not in line] for path, text in files.items()}
    return hash(frozenset((path, "\n".join(lines).translate(_NUMERALS)) for path, lines in unmarked.items()))


@dataclass(frozen=True)
class Template:
    """The files, with a gap for each knob."""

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


def marked_knobs(files: Mapping[str, str]) -> list[Knob]:
    """The values with a tune comment. A malformed one is skipped: a model may write one, which must not stop a run."""
    return [each for each in _tune_comments(files) if isinstance(each, Knob) and _may_change(each, files)]


def find_knobs(files: Mapping[str, str]) -> list[Knob]:
    """The values with a tune comment or, where there is none, the guessed ones."""
    comments = _tune_comments(files)
    if errors := [each for each in comments if isinstance(each, UsageError)]:
        raise errors[0]
    if comments:
        return marked_knobs(files)
    guesses = (knob for path in sorted(files) if path.endswith(".py") for knob in guess_knobs(path, files[path]))
    return [knob for knob in guesses if _may_change(knob, files)]


def _may_change(knob: Knob, files: Mapping[str, str]) -> bool:
    text = files[knob.path]
    frozen = "EVOLVE-BLOCK" in text and not respects_blocks(
        text.encode(), f"{text[: knob.start]}?{text[knob.end :]}".encode()
    )
    return not frozen and not off_limits(knob.name)


def _tune_comments(files: Mapping[str, str]) -> list[Knob | UsageError]:
    return [each for path in sorted(files) for each in read_tune_comments(path, files[path])]
