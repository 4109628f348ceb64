"""The evidence rule: every evaluation updates an estimate of every live edit's effect, and the best tree follows."""

import math
import random
from collections.abc import Callable
from copy import deepcopy

from autoresearch.journal.records import Effect
from autoresearch.selection.effects import CLEAR, DOUBTFUL, EffectEstimates
from autoresearch.selection.history import History
from autoresearch.selection.keep_rule import Edits, GreedyRule, Switch, Trial
from autoresearch.selection.level import LevelWatch
from autoresearch.selection.paired import LEAST_PAIRS

FINEST = 1e-3  # the estimates are rebuilt when recent gaps fall below this share of their unit, as after a speed-up
RATIO_UNIT = 2**-7  # the largest unit for logarithms of scores, so that the filters' noise levels end at 1
CHECKPOINT = 32  # trials between copies of the estimates, so that a move of the level need not replay the whole run

# Switching older edits alongside a new one.
OPTIMISM = 0.45  # a random bonus for exploring, as a share of the effect's deviation
MOST_FLIPS = 3  # of doubtful edits in one evaluation; more would blur the new edit's effect
MOST_MERGES = 12  # tried for one evaluation, which bounds the time that a decision takes
WORTH_A_SWITCH = 0.12  # what must be at stake, in typical effects

# Retesting an edit in pairs.
MOST_PAIRS = 80
SURE = 3.0  # deviations above zero at which an edit needs no more pairs
SMALL_SAMPLE = 4  # with this many pairs, it takes twice as many deviations
NEGLIGIBLE_RATIO = 0.005  # a gain that is surely below this is not looked for

# Leaving doubtful edits out of the result.
DOUBT_COST = 0.5  # what they may cost together, in gains of an average proposal
LARGEST_GAIN = 10.0  # in noises: more does not count toward that average, or one rewrite would outweigh all else


class EvidenceRule:
    """While every tree that ran twice has tied, it is the greedy rule. With `by_ratio` it weighs the logarithms."""

    def __init__(
        self, seed: int, by_ratio: bool = False, removes_code: Callable[[int], bool] = lambda _: False
    ) -> None:
        self._seed, self._by_ratio, self._removes_code = seed, by_ratio, removes_code
        self._history = History()
        self._greedy = GreedyRule()
        self._estimates: EffectEstimates | None = None
        self._checkpoints: list[tuple[int, EffectEstimates]] = []  # each with how many trials it has seen
        self._level = LevelWatch()
        self._moves: dict[int, float] = {}  # of the level, by the first evaluation after each
        self.misled = range(0)  # the evaluations that ran on a moved level before that was known

    @property
    def best(self) -> int:
        return self._estimates.best.evaluation if self._estimates else self._greedy.best

    @property
    def noise(self) -> float | None:
        """Until a tree has run twice, the filters' estimate is too rough to report."""
        known = self._history.disagreement
        return self._in_units(self._estimates.noise) if self._estimates and known else known

    @property
    def precision(self) -> float | None:
        """How finely an edit's effect is measured: by one evaluation, or by the pairs that it gets."""
        estimates = self._estimates
        return self._in_units(min(estimates.noise, estimates.paired.precision)) if estimates and self.noise else None

    @property
    def level_in_doubt(self) -> bool:
        return self._level.in_doubt

    def observe(self, trial: Trial) -> None:
        history, estimates = self._history, self._estimates
        history.add(trial)
        if trial.score is None:
            self._greedy.observe(trial)
            self._level.in_doubt &= not trial.control
            return
        if self._by_ratio and not trial.score * history.baseline > 0:  # zero and a change of sign have no ratio
            self._by_ratio, self._moves, self._level, estimates = False, {}, LevelWatch(), None
        unit = history.first_gap if history.disagreement is None else history.disagreement
        if not unit:
            self._greedy.observe(trial)
            self._estimates = None
            return
        if history.disagreement is None:
            self._greedy.observe(trial)  # it takes over again if a repeat ties
        if not estimates:
            self._estimates = self._review(min(unit / abs(trial.score), RATIO_UNIT) if self._by_ratio else unit, trial)
        elif not self._by_ratio and history.recent_gap < FINEST * estimates.unit:
            self._estimates = self._review(history.recent_gap, trial)
        self._weigh(trial, watched=bool(estimates) or trial.new_inputs)

    def helps(self, edit: int) -> bool:
        if not self._estimates:
            return self._greedy.helps(edit)
        # A clear winner misses the best when a better one finished first. It is kept, and the next mix carries it.
        effect = self._estimates.effect(edit)
        return edit in self._estimates.best.edits or bool(effect and effect.mean > CLEAR * effect.sd)

    def effect(self, edit: int) -> Effect | None:
        if not self._estimates:
            gain = self._history.gains.get(edit)
            return None if gain is None or self.noise is None else Effect(mean=gain, sd=0.0)
        if not (effect := self._estimates.effect(edit)):
            return None
        if not self._by_ratio:
            return Effect(mean=effect.mean, sd=effect.sd)
        before = self._history.before.get(edit) or self._history.trials[self.best].score or 0.0
        after = before * math.exp(min(math.copysign(1, before) * effect.mean, 200.0))
        return Effect(mean=after - before, sd=abs(after) * effect.sd)

    def is_proven(self, edit: int) -> bool:
        """Whether an edit's gain is far beyond the noise, even with no pairs."""
        effect = self._estimates.effect(edit) if self._estimates else None
        return not effect or effect.mean > 2 * SURE * effect.sd

    def pairs(self, edit: int) -> int:
        return self._estimates.paired.pairs(edit) if self._estimates else 0

    def doubts(self) -> dict[int, float]:
        """The edits whose verdict another pair of runs might change, each with what that pair is worth."""
        estimates, doubts = self._estimates, {}
        if not estimates or not self._history.disagreement:
            return {}
        for edit, effect in estimates.live.items():
            pairs = estimates.paired.pairs(edit)
            if edit in self._history.stuck or pairs >= MOST_PAIRS:
                continue
            if pairs < LEAST_PAIRS:  # a moving level can make one run say anything
                doubts[edit] = math.inf
                continue
            caution, negligible = 1 + SMALL_SAMPLE / pairs, NEGLIGIBLE_RATIO if self._by_ratio else 0.0
            if effect.mean + CLEAR * caution * effect.sd > negligible and effect.mean < SURE * caution * effect.sd:
                doubts[edit] = effect.sd**2 / (2 + (effect.surplus / effect.sd) ** 2)
        return doubts

    def mix(self, edits: Edits, new: int, switch: Switch) -> None:
        if not (estimates := self._estimates):
            return
        # Where the new edit fails in a mix, running it again alone costs an evaluation.
        worth = (WORTH_A_SWITCH + self._history.failure_rate) * estimates.scale
        rng = random.Random(f"{self._seed}/{new}")
        options = []
        for edit, gain, deviation in self._switches(estimates, edits):
            hope = gain + max(0.0, OPTIMISM * deviation * rng.gauss(0, 1))
            is_clear = gain > (0.5 if estimates.paired.effect(edit) else CLEAR) * deviation
            if edit != new and (is_clear or (hope > worth and not estimates.paired.effect(edit))):
                options.append((hope, gain, edit))
        flips = 0
        for _, gain, edit in sorted(options, reverse=True)[:MOST_MERGES]:
            if gain > 0:
                switch(edit)
            elif flips < MOST_FLIPS:
                flips += switch(edit)

    def combine(self, switch: Switch, last: bool) -> bool:
        if not (estimates := self._estimates):
            return self._greedy.combine(switch, last)
        if not last:
            return False
        edits, live = estimates.best.edits, estimates.live
        switchable = [edit for edit in live if edit not in self._history.stuck]
        joining = [edit for edit in switchable if edit not in edits and live[edit].surplus > 0]
        # Each doubtful edit is a line for the user to read and maintain. Together they may cost a little of the gain.
        gained = sum(
            min(effect.mean, LARGEST_GAIN * estimates.noise) for edit in edits if (effect := estimates.effect(edit))
        )
        spare, leaving = DOUBT_COST * gained / max(1, len(self._history.gains)), []
        for edit in sorted((edit for edit in switchable if edit in edits), key=lambda edit: live[edit].mean):
            mean, sd, bar = live[edit]
            if self._removes_code(edit) or bar < 0:
                leaving += [edit] * (mean < min(-sd, bar))
            elif mean < bar or (mean < min(DOUBTFUL * sd, spare)):
                leaving.append(edit)
                spare -= max(0.0, mean)
        joining = [
            edit for edit in joining if live[edit].bar < 0 or live[edit].mean > min(DOUBTFUL * live[edit].sd, spare)
        ]
        # The newest leaves first, since it may hold an older one in place.
        return bool([edit for edit in (*sorted(leaving, reverse=True), *joining) if switch(edit)])

    def _weigh(self, trial: Trial, watched: bool) -> None:
        """Add the latest trial. If it shows that the level has moved, the trials since then are weighed again."""
        assert self._estimates
        estimates, trial = self._estimates, self._on_scale(trial)
        if trial.retest:
            self._level.saw_retest()
        elif watched and trial.new is not None:
            self._level.saw_edit(trial.evaluation, estimates.residual(trial), estimates.noise, estimates.scale)
        elif watched and trial.control:
            residual = estimates.residual(trial)
            if (first := self._level.saw_control(trial.evaluation, residual, estimates.noise)) is not None:
                self._moves[first], self.misled = abs(residual), range(first, trial.evaluation)
                self._estimates = estimates = self._rewind(first, trial) or self._review(estimates.unit, trial)
        self._add(estimates, trial)
        if (seen := len(self._history.trials)) % CHECKPOINT == 0:
            self._checkpoints = [*self._checkpoints[-1:], (seen, deepcopy(estimates))]

    def _rewind(self, first: int, latest: Trial) -> EffectEstimates | None:
        """As `_review`, but from a checkpoint that has yet to see the evaluation `first`."""
        trials, position = list(self._history.trials.values()), list(self._history.trials).index(first)
        self._checkpoints = [(seen, saved) for seen, saved in self._checkpoints if seen <= position]
        if not self._checkpoints:
            return None
        seen, estimates = deepcopy(self._checkpoints[-1])
        for trial in trials[seen:]:
            if trial.score is not None and trial.evaluation != latest.evaluation:
                self._add(estimates, self._on_scale(trial))
        return estimates

    def _review(self, unit: float, latest: Trial) -> EffectEstimates:
        """Weigh every trial before the latest afresh, looking for noise of about this size."""
        skipped = {latest.evaluation, *self._history.ties}
        earlier = [each for each in self._history.trials.values() if each.evaluation not in skipped]
        baseline, *later = (self._on_scale(each) for each in earlier if each.score is not None)
        estimates, self._checkpoints = EffectEstimates(baseline, unit, self._removes_code), []
        for trial in later:
            self._add(estimates, trial)
        return estimates

    def _add(self, estimates: EffectEstimates, trial: Trial) -> None:
        if trial.evaluation in self._moves:
            estimates.allow_level_move(2 * self._moves[trial.evaluation])
        estimates.add(trial, self._history.switched(trial))

    def _on_scale(self, trial: Trial) -> Trial:
        if not self._by_ratio or not trial.score:
            return trial
        return trial._replace(score=math.copysign(1, trial.score) * math.log(abs(trial.score)))

    def _in_units(self, size: float) -> float:
        return size * abs(self._history.trials[self.best].score or 0.0) if self._by_ratio else size

    def _switches(self, estimates: EffectEstimates, edits: Edits) -> list[tuple[int, float, float]]:
        """Each edit that may be switched in this set, with the gain expected of that and its deviation."""
        return [
            (edit, -effect.surplus if edit in edits else effect.surplus, effect.sd)
            for edit, effect in estimates.live.items()
            if edit not in self._history.stuck
        ]
