"""A run as it happens: a line for each thing decided and, on a terminal, a footer with the work in flight."""

import threading
from collections import deque
from typing import Self

from rich.live import Live
from rich.text import Text

from autoresearch.model import events as ev
from autoresearch.model.state import Evaluation, RunState
from autoresearch.model.text import count, number, one_line, plain, sentence
from autoresearch.views.footer import Footer
from autoresearch.views.tables import describe
from autoresearch.views.terminal import Terminal, outcome_style

_SECONDS_A_FRAME = 0.2
_UNJUDGED = {
    "baseline": "baseline",
    "repeat": "baseline",
    "combine": "combination",
    "final": "final run",
    "final_baseline": "baseline",
}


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
            lines = [_row(state, str(event.iteration), iteration.label, outcome, event.value, describe(iteration))]
            if event.move:
                lines.append(_aside(f"Ladder at {state.rung(event.position.step).label}: {event.move}", "magenta"))
            return lines
        case ev.BestChanged() if event.reason:
            return [_aside(sentence(event.reason), "cyan")]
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
        lines.append(Text("The sandbox is off: edited code can do anything that you can.", "yellow"))
    return lines


def _unjudged(state: RunState, evaluation: Evaluation) -> list[Text]:
    """The row of an evaluation that is no iteration's."""
    result, purpose = evaluation.result, evaluation.start.purpose
    if not result or purpose == "edit":
        return []
    words = {
        "baseline": "your code as it stands",
        "repeat": "again, to learn the noise",
        "combine": "known edits together",
    }.get(purpose, "measured afresh" if result.test is None else f"test split: {number(result.test)}")
    outcome = Text(result.failure, outcome_style(result.failure)) if result.failure else Text()
    return [_row(state, "", _UNJUDGED[purpose], outcome, result.value, one_line(result.reason) or words)]


def _row(state: RunState, iteration: str, who: str, outcome: Text, value: float | None, words: str) -> Text:
    width = min(24, max(11, *(len(rung.label) for rung in state.config.rungs)))
    # A failure has no value, so its longer name takes the value's place.
    outcome.append(f"{'':{max(1, 8 - len(outcome))}}{number(value)}")
    outcome.pad_right(max(1, 18 - len(outcome)))
    return Text.assemble((f"{iteration:>4}  ", "dim"), f"{one_line(who):{width}}  ", outcome, words, no_wrap=True)


def _aside(text: str, style: str) -> Text:
    return Text(f"      {one_line(text, 1000)}", style)
