"""A run's tables, computed once for the terminal, Markdown and HTML. Every cell is plain text on one line."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, NamedTuple

from autoresearch.config.schema import rung_label
from autoresearch.journal.records import FINAL_PURPOSES, Purpose
from autoresearch.journal.state import Call, Iteration, RunState
from autoresearch.reports.headline import ImportedRun
from autoresearch.reports.side_values import changes, percent_change, short_name
from autoresearch.text import (
    aligned,
    dollars,
    format_duration,
    one_line,
    sentence,
    size,
    title,
    total,
)
from autoresearch.units import estimated_quantity, quantity, signed_quantity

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
    "trial": Wording("trial", "an unfinished edit, with no verdict"),
}


# The baseline, retests, controls and combinations all run known code.
_SLOT_USES: dict[Purpose, str] = {"edit": "edits", "trial": "trials", **dict.fromkeys(FINAL_PURPOSES, "final_runs")}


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


def describe_run(iteration: Iteration) -> str:
    """The same, after what a reader must know to compare its value with the best of its time."""
    switches = (
        iteration.switches(iteration.best_then) if iteration.verdict and iteration.verdict.value is not None else ""
    )
    marks = [f"with {switches}"] * bool(switches) + [f"embeds {size(iteration.data_bytes)} of data"] * bool(
        iteration.data_bytes
    )
    if iteration.result and (tie := iteration.result.tie_break):
        marks.append(f"{'better' if tie.is_better else 'worse'} in {one_line(tie.metric)}")
    return f"({'; '.join(marks)}) {describe(iteration)}" if marks else describe(iteration)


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
    scores = [each.verdict.value if each.verdict else None for each in which]
    values = [*map(state.show, scores)] if state.unit else aligned(scores)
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
            describe_run(each),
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


def gain_cells(found: Gain, unit: str) -> tuple[str, str]:
    mean, interval = estimated_quantity(*found, unit)
    is_positive = found.mean > 0 and any(digit in mean for digit in "123456789")
    return ("+" * is_positive + mean, interval) if interval else (signed_quantity(found.mean, unit), "")


def side_values(state: RunState, most: int | None = None) -> Table:
    """With `most`, those that have changed the most either way."""
    found = changes(state)
    ranked = sorted(found, key=lambda each: each.value / each.baseline if each.baseline else 1.0)
    shown = found if not most or len(found) <= most else ranked[: most // 2] + ranked[-(most // 2) :]
    rows = [
        (
            short_name(each.name, state.config.task.metric),
            quantity(each.baseline, each.unit),
            quantity(each.value, each.unit),
            *percent_change(each),
        )
        for each in shown
    ]
    note = f"The {len(shown)} largest changes of {len(found):,}. " if len(shown) < len(found) else ""
    note += "Means of the final runs." if state.final and state.final.changes else "From one run of each in the search."
    figures = ("Baseline", "Result", "Change", "95% interval")
    title = "Each benchmark" if "*" in state.config.task.metric else "Other values"
    table = Table(title, [("Name", "prose"), *((name, "number") for name in figures)], rows, note)
    return table if any(row[-1] for row in rows) else table.without("95% interval")


def mattered(state: RunState, most: int | None = None) -> Table:
    edits = [state.iterations[edit] for edit in state.best.start.edits] if state.best else []
    ranked = sorted(((found, each) for each in edits if (found := gain(state, each))), key=lambda pair: -pair[0].mean)
    shown = ranked[:most]
    rows = [(str(each.number), *gain_cells(found, state.unit), title(each.explanation)) for found, each in shown]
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
    evaluations = [each for each in state.evaluations if each.start.purpose != "trial"]
    for name, runs in ("trial", state.trials), ("evaluate", evaluations):
        results = [each.result for each in runs if each.result]
        if results and not isinstance(state, ImportedRun):
            seconds, paid = (
                sum(each.seconds + each.pairs_seconds for each in results),
                sum(each.end.cost_usd for each in runs if each.end),
            )
            rows.append((name, str(len(results)), format_duration(seconds), dollars(paid)))
    return Table("Cost by role", [("Role", "word"), ("Count", "number"), ("Time", "number"), ("Cost", "number")], rows)


def slot_seconds(state: RunState) -> dict[str, float]:
    """Where the time of all the slots went, by use."""
    uses = dict.fromkeys(("edits", "known_code", "final_runs", "trials", "shell", "interrupted"), 0.0)
    for each in state.evaluations:
        if each.end:
            use = _SLOT_USES.get(each.start.purpose, "known_code") if each.result else "interrupted"
            uses[use] += each.run_so_far[1] - each.began
    uses["shell"] = sum(call.end.shell_seconds for call in state.calls if call.end)
    slots = max([state.config.search.jobs, *(each.start.slot + 1 for each in state.evaluations)])
    under_way = sum(state.seconds - each.began for each in state.running.values())
    return uses | {"idle": max(0.0, slots * state.seconds - under_way - sum(uses.values()))}


def slot_time(state: RunState) -> Table:
    uses = {use: seconds for use, seconds in slot_seconds(state).items() if seconds}
    rows = [
        (use.replace("_", " "), format_duration(seconds), f"{seconds / sum(uses.values()):.0%}")
        for use, seconds in uses.items()
    ]
    waited = sum(call.end.waited_seconds for call in state.calls if call.end)
    note = f"The agent waited {format_duration(waited)} for a slot." if waited >= 1 else ""
    columns: list[tuple[str, Kind]] = [("Use", "word"), ("Time", "number"), ("Share", "number")]
    return Table("Where the slots' time went", columns, [] if isinstance(state, ImportedRun) else rows, note)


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
    return [
        table
        for table in (cost_by_rung(state), time_by_rung(state), cost_by_role(state), slot_time(state))
        if table.rows
    ]


def decisions(state: RunState) -> list[Table]:
    return [table for table in (ladder_moves(state), changes_of_mind(state), notes(state)) if table.rows]
