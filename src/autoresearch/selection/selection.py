"""What a run has found out: the keep rule, kept up with the evaluations, and the trees that its answers mean."""

from functools import lru_cache, partial
from typing import NamedTuple

from autoresearch.config.schema import Task
from autoresearch.config.settings import CONFIG
from autoresearch.journal.records import FINAL_PURPOSES, Seeding
from autoresearch.journal.state import Evaluation, Iteration, RunState
from autoresearch.project.trees import Trees
from autoresearch.selection.evidence import EvidenceRule
from autoresearch.selection.keep_rule import GreedyRule, KeepRule, SortedEdits, Trial
from autoresearch.selection.seeding import is_code, seeding


class Candidate(NamedTuple):
    """A tree to evaluate, and the edits in it."""

    tree: str
    edits: tuple[int, ...] = ()
    switched: tuple[int, ...] = ()


def seeding_of(trees: Trees, task: Task, tree: str) -> Seeding:
    return seeding([task.run, *(text for path, text in trees.texts(tree) if is_code(path) and path != CONFIG)])


class Selection:
    def __init__(self, state: RunState, trees: Trees) -> None:
        self._state = state
        self.trees = trees
        self._rule: KeepRule = (
            EvidenceRule(state.start.seed) if state.config.search.keep == "evidence" else GreedyRule()
        )
        self._observed = 0
        self._helped: dict[int, bool] = {}
        # The planner asks the same things many times between two results.
        self.seeding = lru_cache(2)(partial(seeding_of, trees, state.config.task))
        self._merge = lru_cache(16)(trees.merge)
        self._combination = lru_cache(1)(self._find_combination)

    @property
    def rule(self) -> KeepRule:
        self._catch_up()
        return self._rule

    @property
    def best(self) -> Evaluation | None:
        return self._state.evaluations[self.rule.best] if self._state.baseline else None

    def helps(self, edit: int) -> bool:
        """What the rule made of an edit when its value came in."""
        self._catch_up()
        return self._helped[edit]

    def rebased(self, iteration: Iteration) -> str | None:
        """The best tree with this iteration's edit; None if they conflict."""
        assert iteration.tree
        return self._merge(iteration.parent.start.tree, self._state.best_tree, iteration.tree)

    def at_risk(self) -> bool:
        """Whether a waiting proposal would have to be redone if a running edit were kept."""
        running = [each.start.tree for each in self._state.running.values() if each.start.purpose == "edit"]
        waiting = [each for each in self._state.open.values() if each.tree and not each.evaluations]
        return any(not self._merge(each.parent.start.tree, tree, each.tree) for tree in running for each in waiting)

    def candidate(self, iteration: Iteration, mixed: bool) -> Candidate:
        """An iteration's tree; if mixed, with the older edits that the rule wants to test alongside it."""
        assert iteration.tree
        edits = frozenset((*iteration.parent.start.edits, iteration.number))
        build = _Build(self._state, self.trees, iteration.tree, edits)
        if mixed:
            self.rule.mix(edits, iteration.number, build.switch)
        return build.candidate()

    def combination(self, last: bool) -> Candidate | None:
        candidate = self._combination(len(self._state.measured), last)
        state = self._state
        return candidate if candidate and (candidate.tree, state.config.task.budget) not in state.tried else None

    def _catch_up(self) -> None:
        for evaluation in self._state.measured[self._observed :]:
            if trial := self._trial(evaluation):
                self._rule.observe(trial)
                if trial.new is not None and trial.score is not None:
                    self._helped[trial.new] = self._rule.helps(trial.new)
        self._observed = len(self._state.measured)

    def _find_combination(self, _measured: int, last: bool) -> Candidate | None:
        assert self.best
        build = _Build(self._state, self.trees, self.best.start.tree, frozenset(self.best.start.edits))
        return build.candidate() if self.rule.combine(build.switch, last) else None

    def _trial(self, evaluation: Evaluation) -> Trial | None:
        start, value = evaluation.start, evaluation.value
        if start.purpose in (*FINAL_PURPOSES, "control") or (value is None and start.purpose in ("baseline", "repeat")):
            return None
        score = None if value is None else value * self._state.config.task.sign
        return Trial(start.evaluation, SortedEdits(start.edits), score, start.iteration, start.parent)


class _Build:
    """A tree in which edits are being switched on and off."""

    def __init__(self, state: RunState, trees: Trees, tree: str, edits: frozenset[int]) -> None:
        self._state, self._trees = state, trees
        self._tree, self._first, self._edits = tree, edits, edits

    def switch(self, edit: int) -> bool:
        iteration = self._state.iterations[edit]
        assert iteration.tree
        old, new = iteration.parent.start.tree, iteration.tree
        if edit in self._edits:
            old, new = new, old
        merged = self._trees.merge(old, self._tree, new)
        if merged is None or merged == self._tree:
            return False
        self._tree, self._edits = merged, self._edits ^ {edit}
        return True

    def candidate(self) -> Candidate:
        return Candidate(self._tree, tuple(sorted(self._edits)), tuple(sorted(self._edits ^ self._first)))
