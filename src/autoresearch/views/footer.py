"""The bottom of the live view: the work in flight, the best so far, the spend and the time left."""

import time
from itertools import islice
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table as Grid
from rich.text import Text

from autoresearch.model import events as ev
from autoresearch.model.state import RunState
from autoresearch.model.text import dollars, number, one_line
from autoresearch.model.units import format_duration
from autoresearch.views.headline import cost

_MOST_ROWS = 6  # of each kind of work
_DOING = {"propose": "proposing", "repair": "repairing", "backtrack": "looking back", "postmortem": "postmortem"}
_RUNNING = {"repeat": "baseline", "combine": "combination", "final": "final run", "final_baseline": "baseline"}


class _Work(NamedTuple):
    iteration: int | None
    who: str
    doing: str
    since: float
    expected: float | None = None  # seconds
    value: float | None = None


class _Frame(NamedTuple):
    work: list[_Work]
    totals: str
    ends_at: float | None


class Footer:
    """`follow` runs on the event loop and leaves a frame, so the thread that draws never reads the changing state."""

    def __init__(self) -> None:
        self._frame: _Frame | None = None
        self._stages: dict[int, tuple[ev.Progress, float]] = {}  # by evaluation: its latest news, and when it began

    @property
    def begun(self) -> bool:
        return self._frame is not None

    def follow(self, event: ev.Event | ev.Progress, state: RunState) -> None:
        if isinstance(event, ev.Progress):
            self._stages[event.evaluation] = (event, time.time() - event.seconds)
        elif isinstance(event, ev.EvaluationFinished):
            self._stages.pop(event.evaluation, None)
        left = seconds_left(state)
        self._frame = _Frame(self._work(state), _totals(state), None if left is None else state.last_at + left)

    def _work(self, state: RunState) -> list[_Work]:
        work = [
            _Work(call.start.iteration, call.start.model, _DOING[call.start.role], call.start.at)
            for call in islice(state.calling.values(), _MOST_ROWS)
        ]
        # The latest good run says more about the next than the budget does, which a script may not use.
        measured = state.best.result if state.best else None
        expected = measured.seconds if measured else state.config.task.budget
        for key, evaluation in islice(state.running.items(), _MOST_ROWS):
            start = evaluation.start
            who = _RUNNING.get(start.purpose, start.purpose)
            if start.iteration is not None:
                who = state.iterations[start.iteration].start.model
            news, since = self._stages.get(key, (None, start.at))
            stage, value = (news.stage, news.value) if news else ("run", None)
            work.append(_Work(start.iteration, who, stage, since, expected if stage == "run" else None, value))
        return work

    def __rich__(self) -> RenderableType:
        frame, now = self._frame, time.time()
        if not frame:
            return ""
        grid = Grid.grid(padding=(0, 2, 0, 0))
        grid.add_column(justify="right", min_width=4, style="dim")
        grid.add_column(min_width=11, max_width=24, no_wrap=True)
        for work in frame.work:
            elapsed = max(0.0, now - work.since)
            bar = ProgressBar(work.expected, elapsed, 24, complete_style="cyan", finished_style="cyan")
            grid.add_row(
                "" if work.iteration is None else str(work.iteration),
                one_line(work.who),
                Text(work.doing, "cyan"),
                bar if work.expected else "",
                Text(format_duration(int(elapsed)), "dim"),
                number(work.value),
            )
        seconds = (frame.ends_at or now) - now
        left = f"  about {format_duration(round(seconds))} left" if seconds > 1 else ""
        return Group("", grid, Text.assemble((frame.totals, "bold"), (left, "dim")))


def _totals(state: RunState) -> str:
    limits = state.config.limits
    parts = [f"best {number(state.best.value)}"] if state.best else []
    parts.append(f"{len(state.judged)}{'' if limits.iterations is None else f'/{limits.iterations}'} iterations")
    capped = limits.cost is not None and state.cost_usd
    parts.append(f"cost {cost(state)}" + (f" of {dollars(limits.cost)}" if capped else ""))
    return "  ".join(parts)


def seconds_left(state: RunState) -> float | None:
    """Until the first limit is reached, at the pace so far."""
    limits, guesses = state.config.limits, []
    if state.search_ended or state.start.manual:
        return None
    if limits.time is not None:
        guesses.append(limits.time - state.seconds)
    if state.judged:
        used = [(len(state.judged), limits.iterations), (state.spent_evaluations, limits.evaluations)]
        for spent, limit in [*used, (state.cost_usd, limits.cost)]:
            if spent and limit is not None:
                guesses.append(state.seconds * (limit - spent) / spent)
    return max(0.0, min(guesses)) if guesses else None
