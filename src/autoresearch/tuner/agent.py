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
from autoresearch.tuner.knobs import Layout, Point, find_knobs, marked_knobs, outline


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
    """A proposal depends only on its arguments. What is held between calls saves reading old trees again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outlines: dict[str, int] = {}
        self._layout: Layout | None = None
        self._points: dict[str, Point | None] = {}  # under that layout

    def propose(
        self, files: Mapping[str, str], history: Sequence[Tried], rng: random.Random, partner: bool
    ) -> tuple[str, Mapping[str, str]]:
        """An explanation and the new files. A `partner` takes its turn between a model's proposals."""
        from autoresearch.tuner.sampler import changes, next_point  # Optuna is slow to load

        with self._lock:
            # Scores of differently structured code say little about these knobs, and may say the opposite.
            shape = outline(files)
            alike = [tried for tried in history if self._outline(tried) == shape]
            layout, best = _lay_out(files, alike, partner)
            if not layout.knobs:
                return "There is nothing to tune. Mark a value with a comment such as `# tune: 1e-4..1e-1 log`.", files
            if layout != self._layout:
                self._layout, self._points = layout, {}
            for tried in alike:
                if tried.tree not in self._points:
                    self._points[tried.tree] = layout.read(tried.files())
            scored = [(point, tried.score) for tried in alike if (point := self._points[tried.tree])]

        point = next_point(layout.knobs, best, scored, rng, partner=partner)
        if point is None:
            return "Every setting of the tunable values has been tried.", files
        moves = (f"{layout.knobs[index].name} {best[index]} -> {point[index]}" for index in changes(best, point))
        return ", ".join(moves), layout.write(point)

    def _outline(self, tried: Tried) -> int:
        if tried.tree not in self._outlines:
            self._outlines[tried.tree] = outline(tried.files())
        return self._outlines[tried.tree]


def _lay_out(files: Mapping[str, str], alike: list[Tried], partner: bool) -> tuple[Layout, Point]:
    """The knobs, and their values now. They come from the code's first version, so that guessed ranges stay put."""
    find = marked_knobs if partner else find_knobs
    if alike:
        first = alike[0].files()
        layout = Layout.of(first, find(first))
        if best := layout.read(files):
            return layout, best
    layout = Layout.of(files, find(files))
    return layout, tuple(knob.text for knob in layout.knobs)
