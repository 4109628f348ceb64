"""What the engine asks of a keep rule. Rules see scores, for which higher is always better."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from autoresearch.model.records import Effect

Edits = frozenset[int]
# Tries to turn an older edit on or off in the tree being built. On success the switch stays, so they add up.
Switch = Callable[[int], bool]


@dataclass(frozen=True)
class Trial:
    """A finished evaluation. The first that a rule sees is the baseline."""

    evaluation: int
    edits: Edits
    score: float | None  # None: it failed
    new: int | None = None  # the edit under judgement, if any
    parent: int | None = None  # the evaluation whose tree it was built from


class KeepRule(Protocol):
    """Its beliefs depend only on the trials that it has observed, so replaying them resumes it."""

    @property
    def best(self) -> int:
        """The evaluation whose tree is believed best. It really ran, and has a score."""

    @property
    def noise(self) -> float | None:
        """The standard deviation of one evaluation; None if the rule has no estimate."""

    def observe(self, trial: Trial) -> None: ...

    def helps(self, edit: int) -> bool:
        """The verdict on an edit that has just been observed with a score."""

    def effect(self, edit: int) -> Effect | None: ...

    def mix(self, edits: Edits, new: int, switch: Switch) -> None:
        """Switch the older edits that should be tested alongside a new one. `edits` is the proposal's, with `new`."""

    def combine(self, switch: Switch, last: bool) -> bool:
        """Switch known edits in the best tree, and say whether the outcome is worth an evaluation of its own.

        `last` says that no proposal is left to carry them for free. The answer stays the same until the next trial,
        so the caller skips a tree that has run or is running.
        """
