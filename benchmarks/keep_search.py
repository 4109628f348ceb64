"""Drives a keep rule through a search as the engine does, with a world in place of the agent and the runner."""

import random
from dataclasses import dataclass, field
from typing import Protocol

from autoresearch.model.records import Measurement
from autoresearch.rules.greedy import GreedyRule
from autoresearch.rules.keep import Edits, KeepRule, Trial
from autoresearch.rules.seeding import repeat_due


class World(Protocol):
    def propose(self, parent: Edits, new: int) -> None:
        """Make a new edit to this tree."""

    def merges(self, edits: Edits, edit: int) -> bool:
        """Whether an older edit can be switched in this tree."""

    def run(self, edits: Edits) -> float | None: ...


@dataclass
class Build:
    """A tree on its way to an evaluation."""

    world: World
    parent: int
    edits: Edits
    new: int | None = None
    proposal: Edits | None = None  # before any switch

    def switch(self, edit: int) -> bool:
        if merges := self.world.merges(self.edits, edit):
            self.edits ^= {edit}
        return merges


@dataclass
class Search:
    rule: KeepRule
    world: World
    jobs: int = 1
    trials: list[Trial] = field(default_factory=list)
    verdicts: dict[int, bool] = field(default_factory=dict)
    proposals: int = 0
    _running: list[Build] = field(default_factory=list)
    _built: set[Edits] = field(default_factory=set)

    @property
    def best(self) -> Edits:
        return self.trials[self.rule.best].edits

    def run(self, evaluations: int) -> Edits:
        """Spend exactly this many evaluations, the baseline's and the combinations' too. Returns the best set."""
        self._measure_baseline()
        order = random.Random(0)
        while len(self.trials) < evaluations:
            while len(self._running) < self.jobs and (left := evaluations - len(self.trials) - len(self._running)):
                self._start(self._combination(last=left == 1) or self._proposal())
            self._finish(self._running.pop(order.randrange(min(3, len(self._running)))))
        return self.best

    def _measure_baseline(self) -> None:
        self._start(Build(self.world, 0, frozenset()))
        baseline = self._running.pop()
        self._finish(baseline)
        while not isinstance(self.rule, GreedyRule) and repeat_due(
            [Measurement(value=trial.score) for trial in self.trials], "ours"
        ):
            self._finish(baseline)

    def _combination(self, last: bool) -> Build | None:
        build = Build(self.world, self.rule.best, self.best)
        return build if self.rule.combine(build.switch, last) and build.edits not in self._built else None

    def _proposal(self) -> Build:
        new, self.proposals = self.proposals, self.proposals + 1
        self.world.propose(self.best, new)
        edits = self.best | {new}
        build = Build(self.world, self.rule.best, edits, new, edits)
        self.rule.mix(edits, new, build.switch)
        return build

    def _start(self, build: Build) -> None:
        self._running.append(build)
        self._built.add(build.edits)

    def _finish(self, build: Build) -> None:
        score = self.world.run(build.edits)
        self.trials.append(
            Trial(len(self.trials), build.edits, score, build.new, build.parent if self.trials else None)
        )
        self.rule.observe(self.trials[-1])
        if build.new is None or build.proposal is None:
            return
        if score is not None:
            self.verdicts[build.new] = self.rule.helps(build.new)
        elif build.edits != build.proposal:
            self._start(Build(self.world, build.parent, build.proposal, build.new, build.proposal))
