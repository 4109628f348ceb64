"""Reads the log of pi-autoresearch: a config line starts a session, and each later line is an experiment."""

import json
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autoresearch.config.schema import Goal
from autoresearch.errors import UsageError
from autoresearch.imported.objective import infer_goal
from autoresearch.imported.results import Experiment, OddLine, Results, left_out, read_lines, read_status
from autoresearch.text import count, one_line

NAMES = (".auto/log.jsonl", "autoresearch.jsonl")  # the newer first
GOALS: dict[str, Goal] = {"lower": "minimize", "higher": "maximize"}
UNNAMED = "metric"


@dataclass
class Session:
    """Each has a baseline of its own, and may have another metric."""

    line: int  # of its config; 0 before the first
    metric: str = UNNAMED
    goal: Goal | None = None
    experiments: list[Experiment] = field(default_factory=list)
    odd: dict[int, str] = field(default_factory=dict)


def read_sessions(path: Path) -> list[Session]:
    sessions = [Session(0)]
    for number, line in enumerate(read_lines(path), 1):
        session = sessions[-1]
        match _parse(line):
            case {"type": "config", "metricName": str(metric), **rest} if name := one_line(metric):
                sessions.append(Session(number, name, GOALS.get(str(rest.get("bestDirection")).lower())))
            case {"status": str(), **rest} as entry if "run" in rest or "metric" in rest:
                try:
                    session.experiments.append(_experiment(number, entry, session.metric))
                except OddLine as odd:
                    session.odd[number] = str(odd)
            case _ if re.search(r'"type"\s*:\s*"config"', line):  # what follows it may be of another metric
                sessions.append(Session(number, odd={number: "it is a config line with no readable metricName"}))
            case {"type": str()}:  # such as a hook's record
                pass
            case _ if line.strip():
                session.odd[number] = "it is not an experiment in JSON"
    return sessions


def read_pi_results(path: Path, metric: str | None = None, goal: Goal | None = None) -> Results:
    """The last session that measured anything, or the last that measured this metric."""
    sessions = read_sessions(path)
    measured = {  # the last session for each name
        name: session
        for session in sessions
        for each in session.experiments
        if not each.failed
        for name in each.numbers
        if metric or name == session.metric
    }
    if not measured:
        causes = left_out(sessions[-1].odd)[:1] or ['Each is a line like {"metric": 0.9, "status": "keep"}.']
        raise UsageError(f"{path} has no kept experiment whose metric is a number. {causes[0]}")
    names = [name for name in measured if not metric or name.lower() == metric.lower()]
    if not names:
        raise UsageError(f"{path} has no such metric. Pass --metric with one of: {one_line(', '.join(measured), 999)}.")
    name = max(names, key=lambda name: measured[name].line)
    session = measured[name]
    unread = {
        each.line: f"it has no number for {one_line(name)}"
        for each in session.experiments
        if not each.failed and name not in each.numbers
    }
    experiments = [each for each in session.experiments if each.line not in unread]
    remarks = left_out(session.odd | unread)
    if others := sum(len(each.experiments) for each in sessions if each is not session):
        remarks.insert(0, f"Left out: {count(others, 'experiment')} of the log's other sessions.")
    stated = session.goal if name == session.metric else None
    return Results(name, goal or stated or infer_goal(str(path), name, experiments), experiments, remarks)


def _parse(line: str) -> Any:
    try:
        return json.loads(line, parse_int=float)
    except (ValueError, RecursionError):
        return None


def _experiment(line: int, entry: dict[str, Any], metric: str) -> Experiment:
    others = entry["metrics"] if isinstance(entry.get("metrics"), dict) else {}
    values = {**others, metric: entry.get("metric")}
    numbers = {one_line(name): value for name, value in values.items() if type(value) is float and math.isfinite(value)}
    description = str(entry.get("description") or "").encode(errors="replace").decode()  # JSON allows lone surrogates
    return Experiment(line, read_status(entry["status"]), description, numbers)
