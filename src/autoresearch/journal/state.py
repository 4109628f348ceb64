"""A run's state: a fold over its events. It replays recorded decisions and never makes one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from autoresearch.config.schema import TUNER, Rung, rung_label
from autoresearch.errors import UsageError
from autoresearch.journal import events as ev
from autoresearch.journal.records import (
    ANALYSES,
    COMBINATIONS,
    FINAL_PURPOSES,
    Effect,
    Final,
    Measurement,
    Position,
    Purpose,
    Role,
    Source,
    Status,
)
from autoresearch.text import numbers
from autoresearch.units import quantity

Listener = Callable[[ev.Event | ev.Progress, "RunState"], None]


class Proposer(NamedTuple):
    """Who makes an edit: a model, the tuner or the user."""

    source: Source
    step: int
    rung: Rung

    @property
    def unattended(self) -> bool:
        """Whether the loop asks for the edit, and may move it onto a newer best or mix it with others."""
        return self.source != "manual"

    @property
    def uses_model(self) -> bool:
        """Whether a call costs money and reads a prompt, and so can also repair and analyse."""
        return self.unattended and self.rung.uses_model


class Turn(NamedTuple):
    """A judged proposal of the ladder's."""

    step: int
    kept: bool
    gain: float  # the score that a keep added, else 0


@dataclass(slots=True)
class Call:
    start: ev.CallStarted
    proposer: Proposer
    end: ev.CallFinished | None = None
    redone: bool = False  # its edit conflicted with a newer best, and was asked for again

    @property
    def answered(self) -> bool:
        """Whether it is over, and no fault took it."""
        return self.end is not None and self.end.ending in ("done", "timeout", "cut_off")

    @property
    def cost_usd(self) -> float | None:
        return self.end.cost_usd if self.end else 0.0


@dataclass(slots=True, eq=False)
class Evaluation:
    start: ev.EvaluationStarted
    began: float = 0.0  # the run's seconds when it started
    end: ev.EvaluationFinished | None = None
    run_so_far: tuple[float, float] = (0.0, 0.0)  # the run's dollars and seconds when it finished

    @property
    def result(self) -> Measurement | None:
        return self.end.result if self.end else None

    @property
    def value(self) -> float | None:
        return self.result.value if self.result else None

    @property
    def wall_seconds(self) -> float:
        """With all its stages, run once."""
        return self.end.at - self.start.at - (self.result.pairs_seconds if self.result else 0.0) if self.end else 0.0


@dataclass(slots=True)
class Iteration:
    start: ev.IterationStarted
    parent: Evaluation
    tree: str | None = None  # the parent's tree with this edit
    explanation: str = ""
    calls: list[Call] = field(default_factory=list)
    evaluations: list[Evaluation] = field(default_factory=list)
    trials: list[Evaluation] = field(default_factory=list)
    data_bytes: int = 0  # if the edit embeds a large block of data
    best_then: Evaluation | None = None  # when it was judged
    verdict: ev.Judged | None = None
    analyses: dict[Role, str] = field(default_factory=dict)
    last: Call | Evaluation | None = None  # its latest finished step that no fault took
    rebases: int = 0  # how often the best changed under it

    @property
    def number(self) -> int:
        return self.start.iteration

    @property
    def busy(self) -> bool:
        return any(not call.end for call in self.calls) or any(not each.end for each in self.evaluations)

    @property
    def label(self) -> str:
        return rung_label(self.start.model, self.start.effort)

    @property
    def result(self) -> Measurement | None:
        return self.last_run.result if self.last_run else None

    @property
    def last_run(self) -> Evaluation | None:
        """Its latest evaluation that has a result."""
        return next((each for each in reversed(self.evaluations) if each.result), None)

    @property
    def cost_usd(self) -> float | None:
        """Of its calls, trials and evaluations; None if any part is unknown."""
        ends = [each.end for each in (*self.trials, *self.evaluations) if each.end]
        costs = [call.cost_usd for call in self.calls] + [end.cost_usd for end in ends]
        return None if None in costs else sum(cost or 0.0 for cost in costs)

    def switches(self, other: Evaluation | None) -> str:
        """How the other edits that it ran with differ from those of `other`: "iterations 3 off and 5 on"."""
        if not (ran := self.last_run) or not other:
            return ""
        on, off = set(ran.start.edits) - {self.number}, set(other.start.edits) - {self.number}
        parts = [f"{numbers(sorted(edits))} {word}" for word, edits in (("off", off - on), ("on", on - off)) if edits]
        return f"iteration{'s' * (len(on ^ off) > 1)} {' and '.join(parts)}" if parts else ""


class RunState:
    def __init__(self, start: ev.RunStarted) -> None:
        self.start = start
        self.config = start.config
        self.file = start.file
        self.sandbox = start.sandbox  # "off" if it ever was
        self.hardware = start.hardware
        self.status: Status = "running"
        self.reason = ""  # why the run ended
        self.iterations: list[Iteration] = []  # by number, as are calls and evaluations
        self.calls: list[Call] = []
        self.evaluations: list[Evaluation] = []
        self.measured: list[Evaluation] = []  # those with a result, in the order that they finished
        self.scored: list[Evaluation] = []  # those with a value, but for retests
        self.retested: list[Evaluation] = []  # retests with a value
        self.controls: list[Evaluation] = []
        self.trials: list[Evaluation] = []  # these are in none of the lists of results
        self.values: dict[str, list[float]] = {}  # by tree: what it scored in the search
        self.pairs: dict[int, list[Evaluation]] = {}  # the runs of each pair, less any that a fault took
        self.half_pairs: set[int] = set()  # those whose second run has yet to start
        self.inputs: dict[str, str] = {}  # the first digest of each
        self.changed_inputs: dict[str, int] = {}  # and how many evaluations had started when a change was seen
        self.judged: list[Iteration] = []  # in the order that they were judged
        self.open: dict[int, Iteration] = {}  # started and not yet judged
        self.calling: dict[int, Call] = {}
        self.running: dict[int, Evaluation] = {}
        self.due: list[tuple[int, Role]] = []  # analyses asked for and not yet made
        self.tried: dict[str, int | None] = {}  # by tree: the iteration that first ran it, alone or in a mix
        self.ran: set[str] = set()  # the trees that have run just as they are
        self.baseline: Evaluation | None = None
        self.baselines: list[Evaluation] = []  # of the unedited code, since it first worked
        self.best: Evaluation | None = None
        self.bests: list[ev.BestChanged] = []
        self.position = Position()
        self.turns: list[Turn] = []  # in the order that they were judged
        self.ladder_turns = 0  # iterations that the ladder has started
        self.noise: float | None = None  # of one evaluation, as a standard deviation
        self.effects: dict[int, Effect] = {}
        self.notes: list[ev.Steered] = []
        self.agent_notes: str | None = None  # their tree
        self.notices: list[ev.Noticed] = []
        self.search_ended: str | None = None
        self.combined_last = False  # whether the edits have been combined, or measured afresh, since the last verdict
        self.final: Final | None = None
        self.cost_usd = 0.0  # the known part
        self.cost_unknown = False  # whether some call had no known price
        self.spent_evaluations = 0  # as `limits.evaluations` counts them
        self.seconds = 0.0  # while a process worked on the run, up to its last event
        self.last_at = self.resumed_at = start.at
        self.judged_before = 0  # how many were judged when the latest process took over
        self._undecided = 0  # the number of the first evaluation since the latest resume or verdict

    @property
    def name(self) -> str:
        return self.start.name

    @property
    def unit(self) -> str:
        """The metric's, as the baseline printed it."""
        units = self.baseline.result.units if self.baseline and self.baseline.result else None
        return (units or {}).get(self.config.task.metric, "")

    def show(self, value: float | None, digits: int | None = None) -> str:
        """A value of the metric, with its unit."""
        return quantity(value, self.unit, digits)

    @property
    def best_tree(self) -> str:
        return self.best.start.tree if self.best else self.start.snapshot.tree

    @property
    def changed(self) -> bool:
        """Whether the best is other code than the baseline."""
        return self.best_tree != self.start.snapshot.tree

    @property
    def best_number(self) -> int:
        assert self.best, "there is no best before the baseline"
        return self.best.start.evaluation

    @property
    def idle(self) -> bool:
        return not self.calling and not self.running

    @property
    def ladder(self) -> tuple[Rung, ...]:
        """The rungs that take turns. A manual run has none."""
        return () if self.start.manual else self.config.rungs

    @property
    def has_model(self) -> bool:
        return any(rung.uses_model for rung in self.ladder)

    @property
    def awaits_edits(self) -> bool:
        """Whether the run is open, and the next edit is the user's to make."""
        return self.status == "running" and not self.ladder

    @property
    def measured_again(self) -> Evaluation | None:
        """The run with which the latest `try` began, if its code had run before."""
        since = () if self.ladder or self.open else self.evaluations[self._undecided :]
        firsts = (each for each in since if each.start.pair in (None, each.start.evaluation))
        return next((each for each in firsts if each.start.purpose == "retest"), None)

    @property
    def analysing(self) -> bool:
        return any(call.start.role in ANALYSES for call in self.calling.values())

    def iteration(self, number: int) -> Iteration:
        """By a number that the user gave."""
        if not 0 <= number < len(self.iterations):
            there = f"Its iterations are 0 to {len(self.iterations) - 1}." if self.iterations else "It has none yet."
            raise UsageError(f"Run {self.name} has no iteration {number}. {there}")
        return self.iterations[number]

    def is_running(self, purpose: Purpose) -> bool:
        return any(each.start.purpose == purpose for each in self.running.values())

    def rung(self, step: int) -> Rung:
        """A resumed run may have a shorter ladder than it began with."""
        return self.config.rungs[min(step, len(self.config.rungs) - 1)]

    def proposer(self, step: int, source: Source = "ladder") -> Proposer:
        return Proposer(source, step, TUNER if source == "tuner" else self.rung(step))

    def proposer_of(self, iteration: Iteration) -> Proposer:
        return self.proposer(iteration.start.step, iteration.start.source)

    def first_tried(self, tree: str, default: int | None = None) -> int | None:
        """The iteration that first ran this tree; None if it ran outside any."""
        return self.tried.get(tree, default)

    def apply(self, event: ev.Event) -> None:
        if not isinstance(event, ev.Resumed | ev.Steered):  # these two may follow hours with no process
            self.seconds += max(0.0, event.at - self.last_at)
        if not isinstance(event, ev.Steered):
            self.last_at = event.at
        match event:
            case ev.IterationStarted():
                iteration = Iteration(event, self.evaluations[event.parent], event.tree, event.explanation)
                iteration.data_bytes = event.data_bytes
                self.iterations.append(iteration)
                self.open[event.iteration] = iteration
                self.ladder_turns += event.source == "ladder"
            case ev.CallStarted():
                source = self.iterations[event.iteration].start.source
                self.calls.append(Call(event, self.proposer(event.step, source)))
                self.calling[event.call] = self.calls[-1]
                self.iterations[event.iteration].calls.append(self.calls[-1])
            case ev.CallFinished():
                self._finish_call(event)
            case ev.EvaluationStarted():
                self._start_evaluation(event)
            case ev.EvaluationFinished():
                self._finish_evaluation(event)
            case ev.Judged():
                self._judge(event)
            case ev.Rebased():
                iteration = self.iterations[event.iteration]
                iteration.parent, iteration.tree = self.evaluations[event.parent], event.tree
                iteration.rebases += 1
                if event.tree is None:
                    iteration.last = None
                    for call in iteration.calls:
                        call.redone = True
            case ev.BestChanged():
                self.best = self.evaluations[event.evaluation]
                self.bests.append(event)
                self.final = None
            case ev.InputsChecked():
                self.changed_inputs |= dict.fromkeys(event.digests.keys() & self.inputs, len(self.evaluations))
                self.inputs = event.digests | self.inputs
            case ev.Steered():
                self.notes.append(event)
            case ev.Noticed():
                self.notices.append(event)
            case ev.SearchEnded():
                self.search_ended = event.reason
            case ev.RunEnded():
                self.status, self.reason, self.final = event.status, event.reason, event.final or self.final
                self.noise = self.noise if event.noise is None else event.noise
                self.effects.update(event.effects)
            case ev.Resumed():
                self.judged_before, self._undecided = len(self.judged), len(self.evaluations)
                self.config, self.status, self.reason, self.search_ended = event.config, "running", "", None
                self.resumed_at, self.hardware = event.at, event.hardware
                self.file, self.sandbox = event.file, "off" if self.sandbox == "off" else event.sandbox

    def _finish_call(self, event: ev.CallFinished) -> None:
        call = self.calling.pop(event.call)
        call.end = event
        self.cost_usd += event.cost_usd or 0.0
        self.cost_unknown |= event.cost_usd is None
        self.agent_notes = event.notes or self.agent_notes
        iteration, role = self.iterations[call.start.iteration], call.start.role
        if not call.answered:
            return
        if role in ANALYSES:
            iteration.analyses[role] = event.text
            self.due.remove((iteration.number, role))
            return
        iteration.last = call
        if role == "propose":
            iteration.tree, iteration.explanation, iteration.data_bytes = event.tree, event.text, event.data_bytes
        elif event.tree and not event.rejection:
            iteration.tree, iteration.data_bytes = event.tree, event.data_bytes
            iteration.explanation += f"\n\nRepair: {event.text}"

    def _start_evaluation(self, event: ev.EvaluationStarted) -> None:
        self.evaluations.append(Evaluation(event, self.seconds))
        self.running[event.evaluation] = self.evaluations[-1]
        if event.purpose == "trial":
            self.trials.append(self.evaluations[-1])
            self.spent_evaluations += 1
            if event.call is not None:
                self.iterations[self.calls[event.call].start.iteration].trials.append(self.evaluations[-1])
            return
        self.tried.setdefault(event.tree, event.iteration)
        self.ran.add(event.tree)
        if event.pair is not None:
            self.pairs.setdefault(event.pair, []).append(self.evaluations[-1])
            self.half_pairs ^= {event.pair}
        if event.iteration is not None:
            iteration = self.iterations[event.iteration]
            iteration.evaluations.append(self.evaluations[-1])
            self.tried.setdefault(iteration.tree or event.tree, event.iteration)

    def _finish_evaluation(self, event: ev.EvaluationFinished) -> None:
        evaluation = self.running.pop(event.evaluation)
        evaluation.end = event
        self.cost_usd += event.cost_usd
        evaluation.run_so_far = (self.cost_usd, self.seconds)
        purpose = evaluation.start.purpose
        if purpose == "trial":
            return
        if not event.result:
            if (pair := evaluation.start.pair) is not None:
                self.pairs[pair].remove(evaluation)
                self.half_pairs ^= {pair}
            if purpose in COMBINATIONS:
                self.ran.discard(evaluation.start.tree)  # so that it is offered again
                if self.tried.get(evaluation.start.tree, 0) is None:
                    del self.tried[evaluation.start.tree]
            return
        self.measured.append(evaluation)
        if evaluation.value is not None and purpose not in FINAL_PURPOSES:
            self.values.setdefault(evaluation.start.tree, []).append(evaluation.value)
        if evaluation.value is not None:
            (self.retested if purpose == "retest" else self.scored).append(evaluation)
        if evaluation.start.iteration is not None:
            self.iterations[evaluation.start.iteration].last = evaluation
        self.combined_last |= purpose in ("last_combine", *FINAL_PURPOSES)
        if purpose == "control":
            self.controls.append(evaluation)
        if purpose == "baseline" and evaluation.value is not None:
            self.baseline = self.best = evaluation
            self.spent_evaluations += 1
        if self.baseline and purpose in ("baseline", "repeat"):
            self.baselines.append(evaluation)
        self.spent_evaluations += purpose in ("edit", "combine")

    def _judge(self, event: ev.Judged) -> None:
        iteration = self.open.pop(event.iteration)
        iteration.verdict, iteration.best_then, self.combined_last = event, self.best, False
        self.judged.append(iteration)
        self._undecided = len(self.evaluations)
        if iteration.start.source == "ladder":
            self.turns.append(Turn(iteration.start.step, event.outcome == "keep", event.gain))
        self.position, self.noise = event.position, event.noise
        if event.effect:
            self.effects[event.iteration] = event.effect
        self.due += [(event.iteration, role) for role in event.analyses]
