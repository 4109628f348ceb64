"""An agent that needs no model: it turns the knobs in the code."""

import asyncio
import random
import threading

from autoresearch.agents.base import Reply, Request, Tried
from autoresearch.rules.knobs import find_knobs, marked_knobs
from autoresearch.rules.layout import Layout, Point, outline


class TunerAgent:
    """All that it knows is in the request. What it holds between calls only saves reading old trees again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outlines: dict[str, int] = {}
        self._layout: Layout | None = None
        self._points: dict[str, Point | None] = {}  # under that layout

    async def call(self, request: Request) -> Reply:
        if request.role != "propose":
            return Reply("The tuner only proposes new values.", cost_usd=0.0)
        explanation, files = await asyncio.to_thread(self._propose, request)
        for path, text in files.items():
            if text != request.files[path]:
                (request.folder / path).write_bytes(text.encode())
        return Reply(explanation, cost_usd=0.0)

    def _propose(self, request: Request) -> tuple[str, dict[str, str]]:
        from autoresearch.agents.sampler import changes, next_point  # Optuna is slow to load

        with self._lock:
            # Scores of differently structured code say little about these knobs, and may say the opposite.
            shape = outline(request.files)
            alike = [tried for tried in request.history if self._outline(tried) == shape]
            layout, best = _lay_out(request, alike)
            if not layout.knobs:
                return "There is nothing to tune. Mark a value with a comment such as `# tune: 1e-4..1e-1 log`.", {}
            if layout != self._layout:
                self._layout, self._points = layout, {}
            for tried in alike:
                if tried.tree not in self._points:
                    self._points[tried.tree] = layout.read(tried.files())
            history = [(point, tried.score) for tried in alike if (point := self._points[tried.tree])]

        rng = random.Random(f"{request.seed} {request.iteration}")
        point = next_point(layout.knobs, best, history, rng, partner=request.partner)
        if point is None:
            return "Every setting of the tunable values has been tried.", {}
        moves = (f"{layout.knobs[index].name} {best[index]} -> {point[index]}" for index in changes(best, point))
        return ", ".join(moves), layout.write(point)

    def _outline(self, tried: Tried) -> int:
        if tried.tree not in self._outlines:
            self._outlines[tried.tree] = outline(tried.files())
        return self._outlines[tried.tree]


def _lay_out(request: Request, alike: list[Tried]) -> tuple[Layout, Point]:
    """The knobs, and their values now. They come from the code's first version, so that guessed ranges stay put."""
    find = marked_knobs if request.partner else find_knobs
    if alike:
        first = alike[0].files()
        layout = Layout.of(first, find(first))
        if best := layout.read(request.files):
            return layout, best
    layout = Layout.of(request.files, find(request.files))
    return layout, tuple(knob.text for knob in layout.knobs)
