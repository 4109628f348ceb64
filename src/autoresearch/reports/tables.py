"""A run's tables, computed once for the terminal, Markdown and HTML. Every cell is plain text on one line."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, NamedTuple

from autoresearch.config.schema import rung_label
from autoresearch.journal.records import Purpose
from autoresearch.journal.state import Call, Iteration, RunState
from autoresearch.reports.headline import ImportedRun
from autoresearch.text import aligned, dollars, estimate, format_duration, one_line, sentence, signed, title, total

Kind = Literal["iteration", "outcome", "rung", "value", "number", "word", "prose"]
Row = tuple[str, ...]
Z95 = 1.96


class Wording(NamedTuple):
    label: str
    description: str


PURPOSES: dict[Purpose, Wording] = {
    "baseline": Wording("baseline", "your code as it stands"),
    "repeat": Wording("baseline", "again, to learn the noise"),
    "edit": Wording("edit", "an iteration's proposal"),
    "retest": Wording("retest", "with and without an edit, in turns"),
    "combine": Wording("combination", "known edits together"),
    "last_combine": Wording("combination", "the edits that are believed to help, together"),
    "control": Wording("control", "the best code again, to test the machine"),
    "final": Wording("final run", "measured afresh"),
    "final_baseline": Wording("baseline", "measured afresh"),
}


class Gain(NamedTuple):
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[tuple[str, Kind]]
    rows: Sequence[Row]
    note: str = ""
    gains: Sequence[Gain] = ()  # one for each row, for a view that can draw them

    def without(self, *names: str) -> "Table":
        places = [place for place, (name, _) in enumerate(self.columns) if name not in names]
        rows = [tuple(row[place] for place in places) for row in self.rows]
        return Table(self.title, [self.columns[place] for place in places], rows, self.note, self.gains)


def describe(iteration: Iteration) -> str:
    """The edit in one line, and why it failed if it did."""
    verdict, idea = iteration.verdict, title(iteration.explanation)
    if verdict and verdict.value is None and verdict.reason:
        return f"{one_line(verdict.reason, 120)} ({idea})" if idea else one_line(verdict.reason, 120)
    return idea


def iterations(state: RunState, which: Sequence[Iteration]) -> Table:
    columns: list[tuple[str, Kind]] = [
        ("Iter", "iteration"),
        ("Step", "number"),
        ("Model", "rung"),
        ("Outcome", "outcome"),
        (one_line(state.config.task.metric), "value"),
        ("Streak", "number"),
        ("Cost", "number"),
        ("Edit", "prose"),
    ]
    values = aligned([each.verdict.value if each.verdict else None for each in which])
    unjudged = "running" if state.status == "running" else "unfinished"
    rows = [
        (
            str(each.number),
            str(each.start.step),
            one_line(each.label),
            each.verdict.outcome if each.verdict else unjudged,
            value,
            str(each.verdict.streak) if each.verdict else "",
            dollars(each.cost_usd),
            describe(each),
        )
        for each, value in zip(which, values, strict=True)
    ]
    table = Table("Results by iteration", columns, rows)
    return table.without("Step", "Model", "Streak", "Cost") if isinstance(state, ImportedRun) else table


def gain(state: RunState, iteration: Iteration) -> Gain | None:
    """What the keep rule believes that the edit adds; failing that, its change against the tree it was built on."""
    if effect := state.effects.get(iteration.number):
        return Gain(effect.mean, effect.mean - Z95 * effect.sd, effect.mean + Z95 * effect.sd)
    if not iteration.verdict or iteration.verdict.value is None or iteration.parent.value is None:
        return None
    change = state.config.task.sign * (iteration.verdict.value - iteration.parent.value)
    return Gain(change, change, change)


def gain_cells(found: Gain) -> tuple[str, str]:
    mean, interval = estimate(*found)
    return ("+" * (float(mean) > 0) + mean, interval) if interval else (signed(found.mean), "")


def mattered(state: RunState, most: int | None = None) -> Table:
    edits = [state.iterations[edit] for edit in state.best.start.edits] if state.best else []
    ranked = sorted(((found, each) for each in edits if (found := gain(state, each))), key=lambda pair: -pair[0].mean)
    shown = ranked[:most]
    rows = [(str(each.number), *gain_cells(found), title(each.explanation)) for found, each in shown]
    estimated = any(found.low < found.high for found, _ in shown)
    note = f"The {len(shown)} largest of {len(ranked):,} edits. " if len(shown) < len(ranked) else ""
    note += "A positive gain helps, whatever the goal. " + (
        "Gains are estimated from the search's evaluations."
        if estimated
        else "Each is one evaluation's change against the code that it was built on."
    )
    columns: list[tuple[str, Kind]] = [
        ("Iter", "iteration"),
        ("Gain", "number"),
        ("95% interval", "number"),
        ("Edit", "prose"),
    ]
    table = Table("What mattered", columns, rows, note, [found for found, _ in shown])
    return table if estimated else table.without("95% interval")


def _rung(call: Call) -> str:
    return one_line(rung_label(call.start.model, call.start.effort))


def _calls_by(state: RunState, key: Callable[[Call], str]) -> dict[str, list[Call]]:
    groups = defaultdict(list)
    for call in state.calls:
        if call.end:
            groups[key(call)].append(call)
    return groups


def cost_by_rung(state: RunState) -> Table:
    calls = _calls_by(state, _rung)
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for each in state.iterations:
        if each.verdict:
            outcomes[one_line(each.label)].append(each.verdict.outcome == "keep")

    def row(rung: str, keeps: list[bool], made: list[Call]) -> Row:
        costs = [call.cost_usd for call in made]
        rate = f"{fmean(keeps):.0%}" if keeps else ""
        each_keep = total(costs, per=sum(keeps)) if any(keeps) else ""
        return rung, str(len(keeps)), str(sum(keeps)), rate, total(costs), each_keep

    rows = [row(rung, outcomes[rung], calls[rung]) for rung in outcomes | calls] if calls else []
    if len(rows) > 1:
        all_keeps = [keep for keeps in outcomes.values() for keep in keeps]
        rows.append(row("Total", all_keeps, [call for call in state.calls if call.end]))
    figures = ("Iterations", "Keeps", "Keep rate", "Cost", "Cost per keep")
    return Table("Cost by rung", [("Rung", "rung"), *((name, "number") for name in figures)], rows)


def cost_by_role(state: RunState) -> Table:
    rows: list[Row] = [
        (
            role,
            str(len(calls)),
            format_duration(sum(call.end.seconds for call in calls if call.end)),
            total(call.cost_usd for call in calls),
        )
        for role, calls in _calls_by(state, lambda call: call.start.role).items()
    ]
    if state.measured and not isinstance(state, ImportedRun):
        seconds = sum(each.result.seconds for each in state.measured if each.result)
        paid = sum(each.end.cost_usd for each in state.evaluations if each.end)
        rows.append(("evaluate", str(len(state.measured)), format_duration(seconds), dollars(paid)))
    return Table("Cost by role", [("Role", "word"), ("Count", "number"), ("Time", "number"), ("Cost", "number")], rows)


def time_by_rung(state: RunState) -> Table:
    rows = []
    for rung, calls in _calls_by(state, _rung).items():
        ends = [call.end for call in calls if call.end and call.answered]
        if seconds := [end.seconds for end in ends]:
            times = map(format_duration, (fmean(seconds), min(seconds), max(seconds)))
            rows.append((rung, str(len(ends)), *times, str(sum(end.ending == "timeout" for end in ends))))
    figures = ("Calls", "Mean", "Least", "Most", "Timeouts")
    return Table("Agent time by rung", [("Rung", "rung"), *((name, "number") for name in figures)], rows)


def ladder_moves(state: RunState) -> Table:
    rows = [
        (str(each.number), one_line(state.rung(each.verdict.position.step).label), sentence(each.verdict.move))
        for each in state.judged
        if each.verdict and each.verdict.move
    ]
    return Table("Why the ladder moved", [("After", "iteration"), ("To", "rung"), ("Why", "prose")], rows)


def changes_of_mind(state: RunState) -> Table:
    rows = [
        (", ".join(map(str, change.restored)), ", ".join(map(str, change.dropped)), sentence(change.reason))
        for change in state.bests
        if change.reason
    ]
    return Table("Changes of mind", [("Brought back", "word"), ("Dropped", "word"), ("Why", "prose")], rows)


def notes(state: RunState) -> Table:
    return Table("Your notes", [("Note", "prose")], [(one_line(note.text, 1000),) for note in state.notes])


def spending(state: RunState) -> list[Table]:
    return [table for table in (cost_by_rung(state), time_by_rung(state), cost_by_role(state)) if table.rows]


def decisions(state: RunState) -> list[Table]:
    return [table for table in (ladder_moves(state), changes_of_mind(state), notes(state)) if table.rows]
