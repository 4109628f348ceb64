"""What the engine asks of a keep rule. Rules see scores, for which higher is always better."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass
from typing import Any, Protocol

from autoresearch.model.records import Effect

Edits = Set[int]  # and hashable
# Tries to turn an older edit on or off in the tree being built. On success the switch stays, so they add up.
Switch = Callable[[int], bool]


class SortedEdits(Set[int]):
    """A sorted tuple seen as a set. A rule holds every trial's edits, and as frozensets they outweigh all else."""

    __slots__ = ("_edits",)

    def __init__(self, edits: tuple[int, ...]) -> None:
        self._edits = edits

    @classmethod
    def _from_iterable(cls, edits: Iterable[Any]) -> frozenset[Any]:
        return frozenset(edits)

    def __contains__(self, edit: Any) -> bool:
        at = bisect_left(self._edits, edit)
        return self._edits[at : at + 1] == (edit,)

    def __iter__(self) -> Iterator[int]:
        return iter(self._edits)

    def __len__(self) -> int:
        return len(self._edits)

    def __eq__(self, other: object) -> bool:
        return self._edits == other._edits if isinstance(other, SortedEdits) else super().__eq__(other)

    def __hash__(self) -> int:
        return hash(frozenset(self._edits))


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
