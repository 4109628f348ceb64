"""The values that the tuner may change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from autoresearch.errors import UsageError
from autoresearch.project.scope import respects_blocks
from autoresearch.tuner.hyperparameters import guess_knobs, off_limits
from autoresearch.tuner.ranges import Knob
from autoresearch.tuner.tune_comments import Mistake, read_tune_comments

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


def marked_knobs(files: Mapping[str, str]) -> list[Knob]:
    """Skips a malformed mark: a model may have written it, and that must not stop a run."""
    return [mark for mark in _marks(files) if isinstance(mark, Knob) and _may_turn(mark, files)]


def find_knobs(files: Mapping[str, str]) -> list[Knob]:
    """The marked values or, where there is no mark, the guessed ones."""
    marks = _marks(files)
    for mark in marks:
        if isinstance(mark, Mistake):
            raise UsageError(f"{mark.path}:{mark.line}: {mark.problem}")
    if marks:
        return marked_knobs(files)
    guesses = (knob for path in sorted(files) if path.endswith(".py") for knob in guess_knobs(path, files[path]))
    return [knob for knob in guesses if _may_turn(knob, files)]


def _may_turn(knob: Knob, files: Mapping[str, str]) -> bool:
    text = files[knob.path]
    frozen = "EVOLVE-BLOCK" in text and not respects_blocks(
        text.encode(), f"{text[: knob.start]}?{text[knob.end :]}".encode()
    )
    return not frozen and not off_limits(knob.name)


def _marks(files: Mapping[str, str]) -> list[Knob | Mistake]:
    return [mark for path in sorted(files) for mark in read_tune_comments(path, files[path])]
