"""The plain rule: keep what is strictly better than the best score seen."""

from autoresearch.model.records import Effect
from autoresearch.rules.keep import Edits, Switch, Trial


class GreedyRule:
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

        is_repeat = self._best is not None and trial.new is None and not trial.edits
        if trial.score is None or is_repeat:
            return
        self._scores[trial.evaluation], self._edits[trial.evaluation] = trial.score, trial.edits
        if self._best is None or trial.score > self._scores[self._best]:
            self._best = trial.evaluation
            self._kept.update(trial.edits)

    def helps(self, edit: int) -> bool:
        return edit in self._kept

    def effect(self, edit: int) -> Effect | None:
        return None

    def mix(self, edits: Edits, new: int, switch: Switch) -> None:
        """A proposal always runs as it was made."""

    def combine(self, switch: Switch, last: bool) -> bool:
        missing = set(self._winners).difference(self._edits[self.best])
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
