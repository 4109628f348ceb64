"""Synthetic runs, built from events. Their values and explanations are made up."""

import math
import random
from pathlib import Path

import pygit2

from autoresearch.config.schema import Config
from autoresearch.journal import events as ev
from autoresearch.journal.folder import RunFolder
from autoresearch.journal.records import Curve, Effect, Final, Measurement, Position, Snapshot
from autoresearch.journal.state import RunState

TASK = {"run": "python train.py", "edit": "train.py", "metric": "val_accuracy", "goal": "maximize", "score": "./score"}
IDEAS = (
    "Add a second convolution block",
    "Cosine learning rate schedule",
    "Label smoothing of 0.1",
    "Double the batch size",
    "Batch norm after each convolution",
    "Random crops and flips",
    "Swap SGD for AdamW",
    "Dropout before the head",
    "Average the weights over the last epoch",
)


class Story:
    """A run told a step at a time. With a project, it is also written there, with its trees and logs."""

    def __init__(self, project: Path | None = None, name="jan02", *, task=None, config=None, listener=None, **start):
        self.folder = RunFolder.create(project, name) if project else None
        self.listener = listener
        self.clock = 1_700_000_000.0
        self._store = pygit2.init_repository(self.folder.trees, bare=True) if self.folder else None
        self._code = {}
        first = ev.RunStarted(
            at=self.clock,
            name=name,
            config=Config.model_validate({"task": TASK | (task or {})} | (config or {})),
            snapshot=Snapshot(tree=self._tree("".join(f"setting_{line} = 0\n" for line in range(12)))),
            **{"seed": 0, "sandbox": "bubblewrap"} | start,
        )
        self.state = RunState(first)
        self._record(first)

    def tell(self, kind, after=0.01, **fields):
        self.clock += after
        event = kind(at=self.clock, **fields)
        self.state.apply(event)
        self._record(event)

    def evaluate(self, purpose, value, *, tree=None, edits=(), iteration=None, log="", **result) -> int:
        number = len(self.state.evaluations)
        tree = tree or self.state.start.snapshot.tree
        start = {"purpose": purpose, "tree": tree, "edits": edits, "iteration": iteration, "seed": number, "slot": 0}
        self.tell(ev.EvaluationStarted, evaluation=number, **start)
        if self.folder:
            self.folder.log(number).write_text(log or f"val_accuracy: {value}\n")
        self.tell(ev.EvaluationFinished, 300, evaluation=number, result=Measurement(value=value, seconds=300, **result))
        return number

    def baseline(self, value=0.8, **result):
        self.evaluate("baseline", value, **result)
        return self

    def propose(self, text="An idea", *, step=0, cost=0.05, seconds=30, code=None) -> int:
        """Start an iteration, and make its call."""
        state, rung = self.state, self.state.config.rungs[step]
        number, call = len(state.iterations), len(state.calls)
        who = {"iteration": number, "step": step, "model": rung.model, "effort": rung.effort}
        lines = self._code[state.best.start.tree].splitlines(keepends=True)
        lines[number % len(lines)] = code or f"setting_{number % len(lines)} = {number + 1}\n"
        self.tell(ev.IterationStarted, source="ladder", parent=state.best.start.evaluation, **who)
        self.tell(ev.CallStarted, call=call, role="propose", **who)
        reply = {"seconds": seconds, "cost_usd": cost, "text": text, "tree": self._tree("".join(lines))}
        self.tell(ev.CallFinished, seconds, call=call, ending="done", **reply)
        return number

    def iterate(self, outcome, value=None, text="An idea", *, log="", result=None, verdict=None, **proposal):
        """One whole iteration."""
        number = self.propose(text, **proposal)
        iteration = self.state.iterations[number]
        if outcome not in ("out_of_scope", "no_change", "agent_timeout"):
            edits = (*self.state.best.start.edits[-63:], number)
            result = {"failure": outcome if value is None else None} | (result or {})
            ran = self.evaluate("edit", value, tree=iteration.tree, edits=edits, iteration=number, log=log, **result)
        streak = 0 if outcome == "keep" else self.state.position.streak + 1
        verdict = {"position": Position(step=iteration.start.step, streak=streak)} | (verdict or {})
        self.tell(ev.Judged, iteration=number, outcome=outcome, value=value, streak=streak, **verdict)
        if outcome == "keep":
            self.tell(ev.BestChanged, evaluation=ran)
        return self

    def end(self, status="finished", reason="the iteration limit was reached", **final):
        measured = (
            Final(**{"runs": 3, "baseline": self.state.baseline.value, "established": True} | final) if final else None
        )
        self.tell(ev.RunEnded, status=status, reason=reason, final=measured)
        return self

    def _tree(self, code: str) -> str:
        tree = str(pygit2.hash(code))
        if self._store:
            builder = self._store.TreeBuilder()
            builder.insert("train.py", self._store.create_blob(code), pygit2.GIT_FILEMODE_BLOB)
            tree = str(builder.write())
        self._code[tree] = code
        return tree

    def _record(self, event) -> None:
        if self.folder:
            with self.folder.journal.open("a", encoding="utf-8") as journal:
                journal.write(event.model_dump_json() + "\n")
        if self.listener:
            self.listener(event, self.state)


def short_run(project: Path | None = None, name="jan02", **settings) -> Story:
    """A keep, a discard, a crash that moves the ladder, and a keep on the next rung. It is not ended."""
    story = Story(project, name, **settings).baseline(0.8)
    story.iterate("keep", 0.85, "Wider layers\n\nThe model underfits.")
    story.iterate("discard", 0.84, "More dropout")
    climb = {"reason": "exit status 1", "move": "haiku has stopped paying", "position": Position(step=1)}
    story.iterate("crash", None, "Mixed precision", log="Traceback: no GPU\n", verdict=climb)
    return story.iterate("keep", 0.93, "A convolution", step=1, cost=0.4, seconds=90)


def long_run(project: Path | None, iterations: int, name="night", seed=0, **settings) -> Story:
    """A finished run with diminishing gains, noise, crashes, a disaster, curves and logs."""
    dice, noise, truth = random.Random(seed), 0.002, 0.82

    def curve(value):
        points = [(7.5 * tick, value - 0.2 * math.exp(-tick / 7) + dice.gauss(0, 0.002)) for tick in range(1, 41)]
        return Curve(name="val_accuracy", points=points, count=400)

    story = Story(project, name, config={"limits": {"iterations": iterations}}, **settings)
    story.baseline(truth, curve=curve(truth))
    for number in range(iterations):
        step, next_step = (min(2, 3 * each // iterations) for each in (number, number + 1))
        gain = (0.95 - truth) * dice.gauss(-0.02, 0.16) if number != 6 else -0.7
        value = round(truth + gain + dice.gauss(0, noise), 4) if dice.random() > 0.08 else None
        outcome = "crash" if value is None else "keep" if gain > noise / 2 else "discard"
        truth += gain * (outcome == "keep")
        verdict = {"noise": noise, "reason": "exit status 1"} if value is None else {"noise": noise}
        verdict["effect"] = None if value is None else Effect(mean=gain, sd=noise)
        if next_step > step:
            verdict |= {"move": "its last three gains were within the noise", "position": Position(step=next_step)}
        story.iterate(
            outcome,
            value,
            f"{dice.choice(IDEAS)}\n\n" + "The curve is still rising when the budget ends, so this should help. " * 12,
            step=step,
            cost=(0.05, 0.2, 0.6)[step] * dice.uniform(0.6, 1.4),
            seconds=(30, 60, 140)[step] * dice.uniform(0.6, 1.4),
            log="".join(f"step {line} loss {2 / (line + 1):.4f}\n" for line in range(200)),
            result={"curve": curve(value), "metrics": {"peak_vram_mb": 4096}} if value else None,
            verdict=verdict,
        )
    best = story.state.best.start
    values = [round(truth + dice.gauss(0, noise), 4) for _ in range(3)]
    for value in values:
        story.evaluate("final", value, tree=best.tree, edits=best.edits)
    mean, test = sum(values) / 3, truth - noise
    interval = {"low": mean - 0.003, "high": mean + 0.003, "test_low": test - 0.003, "test_high": test + 0.003}
    return story.end(value=mean, test=test, baseline_test=0.817, **interval)
