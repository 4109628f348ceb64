"""A run as it happens: a line for each thing decided and, on a terminal, a footer with the work in flight."""

import threading
import time
from collections import deque
from itertools import islice
from typing import NamedTuple, Self

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table as Grid
from rich.text import Text

from autoresearch.journal import events as ev
from autoresearch.journal.state import Evaluation, RunState
from autoresearch.reports.headline import cost
from autoresearch.reports.tables import PURPOSES, describe_run
from autoresearch.reports.terminal.console import Terminal, outcome_style
from autoresearch.text import count, dollars, format_duration, number, one_line, plain, sentence

_MOST_ROWS = 6  # of each kind of work
_DOING = {"propose": "proposing", "repair": "repairing", "backtrack": "looking back", "postmortem": "postmortem"}

_SECONDS_A_FRAME = 0.2


class _Work(NamedTuple):
    iteration: int | None
    who: str
    doing: str
    since: float
    expected: float | None = None  # seconds
    value: str = ""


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
            who = PURPOSES[start.purpose].label
            if start.iteration is not None:
                who = state.iterations[start.iteration].start.model
            elif start.purpose == "retest":
                who = f"retest of {start.switched[0]}"
            news, since = self._stages.get(key, (None, start.at))
            stage, value = (news.stage, news.value) if news else ("run", None)
            shown = number(value) if state.config.task.curve else state.show(value)
            work.append(_Work(start.iteration, who, stage, since, expected if stage == "run" else None, shown))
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
                work.value,
            )
        seconds = (frame.ends_at or now) - now
        left = f"  about {format_duration(round(seconds))} left" if seconds > 1 else ""
        return Group("", grid, Text.assemble((frame.totals, "bold"), (left, "dim")))


def _totals(state: RunState) -> str:
    limits = state.config.limits
    parts = [f"best {state.show(state.best.value)}"] if state.best else []
    parts.append(f"{len(state.judged)}{'' if limits.iterations is None else f'/{limits.iterations}'} iterations")
    capped = limits.cost is not None and state.cost_usd
    parts.append(f"cost {cost(state)}" + (f" of {dollars(limits.cost)}" if capped else ""))
    return "  ".join(parts)


def seconds_left(state: RunState) -> float | None:
    """Until the first limit is reached, at the pace so far."""
    limits, guesses = state.config.limits, []
    if state.search_ended or not state.ladder:
        return None
    if limits.time is not None:
        guesses.append(limits.time - state.seconds)
    if state.judged:
        used = [(len(state.judged), limits.iterations), (state.spent_evaluations, limits.evaluations)]
        for spent, limit in [*used, (state.cost_usd, limits.cost)]:
            if spent and limit is not None:
                guesses.append(state.seconds * (limit - spent) / spent)
    return max(0.0, min(guesses)) if guesses else None


class LiveView:
    """A listener. On a terminal an event only queues its lines, and a thread draws a few times a second."""

    def __init__(self) -> None:
        self._terminal = Terminal()
        self._lines: deque[Text] = deque()
        self._footer = Footer()
        self._live = Live(self._footer, console=self._terminal, auto_refresh=False, transient=True)
        self._closing = threading.Event()
        self._painter = threading.Thread(target=self._paint, name="live view", daemon=True)

    def __enter__(self) -> Self:
        if self._terminal.is_interactive:
            self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        if self._painter.is_alive():
            self._painter.join()

    def __call__(self, event: ev.Event | ev.Progress, state: RunState) -> None:
        if self._painter.is_alive():
            self._footer.follow(event, state)
            self._lines.extend(_lines(event, state))
        elif lines := _lines(event, state):
            try:
                print(*lines, sep="\n", flush=True)
            except OSError:  # the reader has left, or the terminal has hung up
                self._terminal.on_broken_pipe()

    def _paint(self) -> None:
        while not self._closing.wait(_SECONDS_A_FRAME):
            if self._footer.begun:  # until then the terminal is the setup command's
                self._live.start()
                self._flush()
                self._live.refresh()
        self._live.stop()
        self._flush()

    def _flush(self) -> None:
        lines = [self._lines.popleft() for _ in range(len(self._lines))]
        if lines:
            self._terminal.print(Text("\n").join(self._terminal.fit(line) if line.no_wrap else line for line in lines))


def _lines(event: ev.Event | ev.Progress, state: RunState) -> list[Text]:
    match event:
        case ev.RunStarted() | ev.Resumed():
            return _opening(state, resumed=isinstance(event, ev.Resumed))
        case ev.EvaluationFinished():
            return _unjudged(state, state.evaluations[event.evaluation])
        case ev.Judged():
            iteration = state.iterations[event.iteration]
            outcome = Text(event.outcome, outcome_style(event.outcome))
            lines = [_row(state, str(event.iteration), iteration.label, outcome, event.value, describe_run(iteration))]
            if event.move:
                lines.append(_aside(f"Ladder at {state.rung(event.position.step).label}: {event.move}", "magenta"))
            return lines
        case ev.BestChanged() if event.reason:
            return [_aside(sentence(event.reason), "cyan")]
        case ev.InputsChecked() if changed := sorted(event.digests.keys() & state.changed_inputs):
            return [_aside(f"These inputs have changed: {', '.join(changed)}", "yellow")]
        case ev.Steered():
            return [_aside(f"Your note: {event.text}", "cyan")]
        case ev.Noticed():
            return [Text(plain(event.text), "yellow" if state.evaluations else "")]
        case ev.SearchEnded():
            return [_aside(f"The search ended: {event.reason}", "dim")]
    return []


def _opening(state: RunState, resumed: bool) -> list[Text]:
    task = state.config.task
    again = f", resumed after {count(len(state.judged), 'iteration')}" if resumed else ""
    lines = [Text.assemble((f"Run {state.name}", "bold"), f": {task.goal} {one_line(task.metric)}{again}")]
    if not state.config.sandbox.enabled:
        lines.append(
            Text("The sandbox is off: edited code and the agent's shell can do anything that you can.", "yellow")
        )
    return lines


def _unjudged(state: RunState, evaluation: Evaluation) -> list[Text]:
    """The row of an evaluation that is no iteration's."""
    result, purpose = evaluation.result, evaluation.start.purpose
    if not result or purpose in ("edit", "trial") or (purpose == "retest" and not result.failure):
        return []
    label, words = PURPOSES[purpose]
    words = words if result.test is None else f"test split: {state.show(result.test)}"
    outcome = Text(result.failure, outcome_style(result.failure)) if result.failure else Text()
    return [_row(state, "", label, outcome, result.value, one_line(result.reason) or words)]


def _row(state: RunState, iteration: str, who: str, outcome: Text, value: float | None, words: str) -> Text:
    width = min(24, max(11, *(len(rung.label) for rung in state.config.rungs)))
    # A failure has no value, so its longer name takes the value's place.
    outcome.append(f"{'':{max(1, 8 - len(outcome))}}{state.show(value)}")
    outcome.pad_right(max(1, 18 + max(0, len(state.unit) - 2) - len(outcome)))
    return Text.assemble((f"{iteration:>4}  ", "dim"), f"{one_line(who):{width}}  ", outcome, words, no_wrap=True)


def _aside(text: str, style: str) -> Text:
    return Text(f"      {one_line(text, 1000)}", style)
