"""The keep rule, kept up with a run's evaluations, and the trees that its answers mean."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from autoresearch.journal.records import FINAL_PURPOSES, Reseed
from autoresearch.journal.state import Evaluation, Iteration, RunState
from autoresearch.project.seeds import fixed_seeds, mentions_randomness, source_code
from autoresearch.project.trees import Trees
from autoresearch.selection.evidence import EvidenceRule
from autoresearch.selection.keep_rule import GreedyRule, KeepRule, SortedEdits, Trial

_CLOCK = re.compile(r"\b(time|perf_counter|monotonic|clock|date)\b")


class Candidate(NamedTuple):
    """A tree to evaluate, and the edits in it."""

    tree: str
    edits: tuple[int, ...] = ()
    switched: tuple[int, ...] = ()

    @classmethod
    def of(cls, evaluation: Evaluation) -> "Candidate":
        return cls(evaluation.start.tree, evaluation.start.edits)


class Selection:
    def __init__(self, state: RunState, trees: Trees) -> None:
        self._state, self.trees, self._task = state, trees, state.config.task
        weighs = state.config.search.keep == "evidence"
        self._evidence = (
            EvidenceRule(state.start.seed, self._task.by_ratio, cache(self._removes_code)) if weighs else None
        )
        self._rule: KeepRule = self._evidence or GreedyRule()
        self._observed, self._last_control = 0, -1
        self._helped: dict[int, bool] = {}
        # The planner asks the same things many times between two results.
        self._merge = lru_cache(64)(trees.merge)
        self._changed_lines = lru_cache(4)(self._find_changed_lines)
        self._combination = lru_cache(1)(self._find_combination)
        self.should_vary_local_seeds = lru_cache(1)(self._should_vary_local_seeds)
        self.may_be_random = lru_cache(1)(self._may_be_random)

    @property
    def rule(self) -> KeepRule:
        self._catch_up()
        return self._rule

    @property
    def evidence(self) -> EvidenceRule | None:
        """The rule, if it is the one that weighs evidence."""
        self._catch_up()
        return self._evidence

    @property
    def best(self) -> Evaluation | None:
        return self._state.evaluations[self.rule.best] if self._state.baseline else None

    def helps(self, edit: int) -> bool:
        """What the rule made of an edit when it was last measured."""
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

    def candidate(self, iteration: Iteration, mixed: bool = False) -> Candidate:
        """An iteration's tree; if mixed, with the older edits that the rule wants to test alongside it."""
        assert iteration.tree
        build = _Build(
            self, Candidate(iteration.tree, tuple(sorted((*iteration.parent.start.edits, iteration.number))))
        )
        if mixed:
            self.rule.mix(frozenset(build.candidate.edits), iteration.number, build.switch)
        return build.candidate

    def combination(self, last: bool) -> Candidate | None:
        """Known edits in a tree that has not run, where the rule wants that."""
        candidate, state = self._combination(len(self._state.measured), last), self._state
        return candidate if candidate and candidate.tree not in state.ran else None

    def switched(self, candidate: Candidate, edit: int) -> Candidate | None:
        """The same tree with an edit turned on or off; None if that conflicts or changes nothing."""
        iteration = self._state.iterations[edit]
        assert iteration.tree
        old, new = iteration.parent.start.tree, iteration.tree
        if edit in candidate.edits:
            old, new = new, old
        merged = self._merge(old, candidate.tree, new)
        if merged is None or merged == candidate.tree:
            return None
        edits, switched = (tuple(sorted({edit} ^ set(each))) for each in (candidate.edits, candidate.switched))
        return Candidate(merged, edits, switched)

    def seeds(self, tree: str, reseed: Reseed) -> list[bytes]:
        return fixed_seeds(self.trees, tree, self._task.run, reseed)

    def _should_vary_local_seeds(self, baseline: str, result: str) -> bool:
        """Local seeds may only lay out the data, unless there are no others or the edits may have changed one."""
        before, after = self.seeds(baseline, "all"), self.seeds(result, "all")
        added = set(re.findall(r"[^\W\d]\w*", " ".join(self._changed_lines(baseline, result)[0])))
        changed = before != after or any(seed.decode().rpartition(".")[2] in added for seed in after)
        return changed or not (self.seeds(baseline, "global") or "AUTORESEARCH_SEED" in self._code(baseline))

    def may_have_added_noise(self, old: str, new: str) -> bool:
        added = "\n".join(self._changed_lines(old, new)[0])
        return bool(_CLOCK.search(added) or (mentions_randomness(added) and not self.seeds(new, "global")))

    def _may_be_random(self, tree: str) -> bool:
        """A hint from the code, which only ever asks for another run."""
        code = self._code(tree)
        return "AUTORESEARCH_SEED" in code or (mentions_randomness(code) and not self.seeds(tree, "all"))

    def _code(self, tree: str) -> str:
        return source_code(self.trees, tree, self._task.run)

    def _removes_code(self, edit: int) -> bool:
        iteration = self._state.iterations[edit]
        added, removed = self._changed_lines(iteration.parent.start.tree, iteration.tree)
        return len(removed) > len(added)

    def _find_changed_lines(self, old: str, new: str) -> tuple[list[str], list[str]]:
        """The lines that are added, and those that are removed, less blank ones."""
        lines = [line for line in self.trees.diff(old, new).split("\n") if not line.startswith(("+++ ", "--- "))]
        added, removed = ([line[1:] for line in lines if line[:1] == mark and line[1:].strip()] for mark in "+-")
        return added, removed

    def _catch_up(self) -> None:
        for evaluation in self._state.measured[self._observed :]:
            if trial := self._trial(evaluation):
                self._rule.observe(trial)
                for edit in self._helped.keys() & self._state.open if trial.control else [trial.subject]:
                    if edit is not None and trial.score is not None:
                        self._helped[edit] = self._rule.helps(edit)
        self._observed = len(self._state.measured)

    def _find_combination(self, _measured: int, last: bool) -> Candidate | None:
        assert self.best
        build = _Build(self, Candidate.of(self.best))
        return build.candidate if self.rule.combine(build.switch, last) else None

    def _trial(self, evaluation: Evaluation) -> Trial | None:
        start, value, state = evaluation.start, evaluation.value, self._state
        if start.purpose in FINAL_PURPOSES or (value is None and start.purpose in ("baseline", "repeat")):
            return None
        score = None if value is None else value * self._task.sign
        trial = Trial(start.evaluation, SortedEdits(start.edits), score, start.iteration, start.parent)
        if start.purpose == "retest" and start.pair is not None:
            return trial._replace(retest=(start.pair, start.switched[0]))
        if evaluation.result and (tie_break := evaluation.result.tie_break):
            return trial._replace(preference=1 if tie_break.is_better else -1)
        if start.purpose == "last_combine":
            return trial._replace(last=True)
        if start.purpose == "control":
            since, self._last_control = self._last_control, start.evaluation
            new_inputs = any(since < seen <= start.evaluation for seen in state.changed_inputs.values())
            return trial._replace(control=True, new_inputs=new_inputs)
        return trial


class _Build:
    """A tree in which edits are being switched on and off."""

    def __init__(self, selection: Selection, candidate: Candidate) -> None:
        self._selection, self.candidate = selection, candidate

    def switch(self, edit: int) -> bool:
        switched = self._selection.switched(self.candidate, edit)
        self.candidate = switched or self.candidate
        return switched is not None
