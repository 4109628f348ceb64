"""The values that the tuner may change."""

from collections.abc import Mapping

from autoresearch.model.errors import UsageError
from autoresearch.rules.domains import Knob
from autoresearch.rules.guesses import guess_knobs, off_limits
from autoresearch.rules.marks import Mistake, read_marks
from autoresearch.rules.scope import respects_blocks

__all__ = ["Knob", "find_knobs", "marked_knobs"]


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
    return [mark for path in sorted(files) for mark in read_marks(path, files[path])]
