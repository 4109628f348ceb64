"""What the loop asks of a keep rule, and the plain one. Rules see scores, for which higher is always better."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Set
from math import isclose
from typing import Any, NamedTuple, Protocol

from autoresearch.journal.records import Effect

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


class Trial(NamedTuple):
    """A finished evaluation. The first that a rule sees is the baseline."""

    evaluation: int
    edits: Edits
    score: float | None  # None: it failed
    new: int | None = None  # the edit under judgement, if any
    parent: int | None = None  # the evaluation whose tree it was built from
    retest: tuple[int, int] | None = None  # the pair that it is a run of, and the edit under test
    control: bool = False  # it is the best code again, to see whether the level has moved
    last: bool = False  # it is the last combination, which leaves out the edits that are not believed to help
    preference: int = 0  # 1 or -1 if `prefer` has broken a tie for or against the new edit
    new_inputs: bool = False  # inputs have changed since the last control

    @property
    def subject(self) -> int | None:
        """The edit that it measures."""
        return self.retest[1] if self.retest else self.new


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

        `last` says that the search is over, so that no proposal can carry them for free. The answer stays the same
        until the next trial, so the caller skips a tree that has run or is running.
        """


class GreedyRule:
    """Keeps what is strictly better than the best score seen."""

    def __init__(self) -> None:
        self._scores: dict[int, float] = {}
        self._edits: dict[int, Edits] = {}
        self._best: int | None = None
        self._kept: set[int] = set()
        # Edits that beat their own parent, by how much. In a parallel run the best may lack some.
        self._winners: dict[int, float] = {}
        self._suspects: set[int] = set()  # winners of a group that failed: each gets one try alone

    @property
    def best(self) -> int:
        assert self._best is not None, "the baseline is observed first"
        return self._best

    @property
    def noise(self) -> None:
        return None

    def observe(self, trial: Trial) -> None:
        gain = None
        if trial.score is not None and trial.parent is not None and trial.parent in self._scores:
            gain = trial.score - self._scores[trial.parent]
        if gain is not None and gain > 0:
            if trial.new is not None:
                self._winners[trial.new] = gain
        elif trial.new is None and trial.parent in self._edits:
            self._blame(trial.edits - self._edits[trial.parent])

        is_repeat = self._best is not None and trial.new is None and (trial.control or not trial.edits)
        if trial.score is None or is_repeat:
            return
        self._scores[trial.evaluation], self._edits[trial.evaluation] = trial.score, trial.edits
        wins_tie = trial.preference > 0 and trial.parent == self._best
        if (
            self._best is None
            or trial.score > (best := self._scores[self._best])
            or (wins_tie and isclose(trial.score, best))
        ):
            self._best = trial.evaluation
            self._kept.update(trial.edits)

    def helps(self, edit: int) -> bool:
        return edit in self._kept

    def effect(self, edit: int) -> Effect | None:
        return None

    def mix(self, edits: Edits, new: int, switch: Switch) -> None:
        """A proposal always runs as it was made."""

    def combine(self, switch: Switch, last: bool) -> bool:
        missing = set() if last else set(self._winners).difference(self._edits[self.best])
        # Oldest first, since an edit may build on an earlier one.
        if [edit for edit in sorted(missing - self._suspects) if switch(edit)]:
            return True
        return any(switch(edit) for edit in sorted(missing & self._suspects, key=lambda edit: -self._winners[edit]))

    def _blame(self, added: Edits) -> None:
        """A combination did not beat the tree that it was built from."""
        if len(added) > 1:
            self._suspects.update(added)
        else:
            for edit in added:
                self._winners.pop(edit, None)
