"""Proposes other values for the knobs in the code, from the scores of the trees that have run."""

import asyncio
import random
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from autoresearch.agents.base import Reply, Request
from autoresearch.journal.state import RunState
from autoresearch.project.trees import Trees
from autoresearch.tuner.knobs import Point, Template, find_knobs, marked_knobs, structure_hash


class Tried(NamedTuple):
    tree: str
    score: float | None  # higher is better; None if it failed or is still running
    files: Callable[[], Mapping[str, str]]  # reads its editable text files


class TunerAgent:
    def __init__(self, state: RunState, trees: Trees) -> None:
        self._state, self._trees, self._tuner = state, trees, Tuner()

    async def call(self, request: Request) -> Reply:
        state = self._state
        sign, read = state.config.task.sign, partial(self._trees.editable, edit=request.edit)
        searched = [each for each in state.measured if each.start.purpose in ("baseline", "repeat", "edit", "combine")]
        scores = [(each.start.tree, None if each.value is None else sign * each.value) for each in searched]
        waiting = [(each.tree, None) for each in state.open.values() if each.tree]
        history = [Tried(tree, score, partial(read, tree)) for tree, score in (*scores, *waiting)]
        rng = random.Random(f"{state.start.seed} {request.iteration}")
        partner = bool(state.ladder) and state.iterations[request.iteration].start.source == "tuner"
        explanation, files = await asyncio.to_thread(self._tuner.propose, request.files, history, rng, partner)
        for path, text in files.items():
            if text != request.files[path]:
                (request.folder / path).write_bytes(text.encode())
        return Reply(explanation, cost_usd=0.0)


class Tuner:
    """A proposal depends only on its arguments. What it stores between calls is only a cache."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._hashes: dict[str, int] = {}
        self._template: Template | None = None
        self._points: dict[str, Point | None] = {}  # under that template

    def propose(
        self, files: Mapping[str, str], history: Sequence[Tried], rng: random.Random, partner: bool
    ) -> tuple[str, Mapping[str, str]]:
        """An explanation and the new files. A `partner` takes its turn between a model's proposals."""
        from autoresearch.tuner.sampler import changes, next_point  # Optuna is slow to load

        with self._lock:
            # Scores of differently structured code say little about these knobs, and may say the opposite.
            structure = structure_hash(files)
            alike = [tried for tried in history if self._structure_hash(tried) == structure]
            template, best = _find_template(files, alike, partner)
            if not template.knobs:
                return "There is nothing to tune. Mark a value with a comment such as `# tune: 1e-4..1e-1 log`.", files
            if template != self._template:
                self._template, self._points = template, {}
            for tried in alike:
                if tried.tree not in self._points:
                    self._points[tried.tree] = template.read(tried.files())
            scored = [(point, tried.score) for tried in alike if (point := self._points[tried.tree])]

        point = next_point(template.knobs, best, scored, rng, partner=partner)
        if point is None:
            return "Every setting of the tunable values has been tried.", files
        moves = (f"{template.knobs[index].name} {best[index]} -> {point[index]}" for index in changes(best, point))
        return ", ".join(moves), template.write(point)

    def _structure_hash(self, tried: Tried) -> int:
        if tried.tree not in self._hashes:
            self._hashes[tried.tree] = structure_hash(tried.files())
        return self._hashes[tried.tree]


def _find_template(files: Mapping[str, str], alike: list[Tried], partner: bool) -> tuple[Template, Point]:
    """The knobs, and their values now. They come from the first version, so that guessed ranges do not drift."""
    find = marked_knobs if partner else find_knobs
    if alike:
        first = alike[0].files()
        template = Template.of(first, find(first))
        if best := template.read(files):
            return template, best
    template = Template.of(files, find(files))
    return template, tuple(knob.text for knob in template.knobs)
