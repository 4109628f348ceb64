"""What an agent is told. All but the user's notes has a bound, so a prompt is as long at iteration 2,000 as at 100."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PackageLoader, StrictUndefined, TemplateError

from autoresearch.config.schema import Task
from autoresearch.errors import UsageError
from autoresearch.journal.records import Curve, Measurement, Role
from autoresearch.journal.state import Iteration, RunState
from autoresearch.project.trees import Trees
from autoresearch.selection.selection import Selection
from autoresearch.text import fenced, format_duration, number, one_line, plain, shorten, signed, title

OVERRIDES = "autoresearch-prompts"  # a folder beside the config, whose templates replace ours
RECENT = 10
OLDER = 30  # of those in the best tree, and as many again of the rest
POSTMORTEMS = 4
FILE_CHARACTERS = 120_000


class Prompter:
    def __init__(self, state: RunState, selection: Selection, project: Path) -> None:
        self._state, self._selection = state, selection
        self._templates = Environment(
            loader=ChoiceLoader(
                [FileSystemLoader(project / OVERRIDES, "utf-8-sig"), PackageLoader("autoresearch", "prompts")]
            ),
            undefined=StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
        )
        self._templates.filters.update(
            duration=format_duration,
            fenced=fenced,
            headline=self._headline,
            line=one_line,
            number=number,
            quoted=lambda text, limit: fenced(plain(shorten(text, limit)).strip()),
            readings=partial(_readings, state.config.task),
            title=title,
        )
        config = state.config
        self.system = self._render("system")
        self.task = self._render("task", brief=state.start.brief.strip(), network=config.sandbox.network)

    def prompt(self, role: Role, files: Mapping[str, str], iteration: Iteration | None = None, diff: str = "") -> str:
        state = self._state
        assert state.baseline and state.best
        shown = _fitting(files)
        recent, older = state.judged[-RECENT:], self._older()
        others = [each for each in state.open.values() if each is not iteration]
        return self._render(
            role,
            iteration=iteration,
            diff=diff,
            files=shown,
            unshown=[path for path in files if path not in shown],
            baseline=state.baseline.result,
            best=state.best.result,
            noise=self._selection.rule.noise,
            recent=recent,
            older=older,
            omitted=len(state.judged) - len(recent) - len(older),
            in_flight=[each for each in others if each.tree],
            peers=sum(not each.tree for each in others),
            postmortems=[each for each in state.judged if each.analyses.get("postmortem")][-POSTMORTEMS:],
            backtrack=next((each for each in reversed(recent) if each.analyses.get("backtrack")), None),
            notes=state.notes,
            new_strategy=bool(iteration and iteration.start.new_strategy),
        )

    def _older(self) -> list[Iteration]:
        older, in_best = self._state.judged[:-RECENT], set(self._state.best.start.edits if self._state.best else ())
        kept = [each for each in older if each.number in in_best][-OLDER:]
        rest = [each for each in older if each.number not in in_best][-OLDER:]
        return sorted(kept + rest, key=lambda each: each.number)

    def _headline(self, iteration: Iteration) -> str:
        """Such as "7 (keep, 0.93, estimated gain +0.004 ± 0.002)"."""
        state, verdict = self._state, iteration.verdict
        assert verdict and state.best
        parts = [verdict.outcome, number(verdict.value)]
        if self._selection.rule.noise and verdict.effect:
            effect = self._selection.rule.effect(iteration.number) or verdict.effect
            parts.append(f"estimated gain {signed(effect.mean)} ± {number(effect.sd, 2)}")
        if (verdict.outcome == "keep") != (iteration.number in state.best.start.edits):
            parts.append("not in the best code now" if verdict.outcome == "keep" else "since brought back")
        return f"{iteration.number} ({', '.join(filter(None, parts))})"

    def _render(self, name: str, **values: Any) -> str:
        config = self._state.config
        try:
            template = self._templates.get_template(f"{name}.md")
            return template.render(task=config.task, search=config.search, **values).strip()
        except (TemplateError, UnicodeDecodeError) as error:
            raise UsageError(f"The prompt template {name}.md, or one that it includes, is broken: {error}.") from None


def next_prompt(state: RunState, trees: Trees, project: Path) -> str:
    """All that the next proposal would be told."""
    prompter = Prompter(state, Selection(state, trees), project)
    prompt = prompter.prompt("propose", trees.editable(state.best_tree, state.config.task.edit))
    return f"{prompter.system}\n\n{prompter.task}\n\n{prompt}"


def _fitting(files: Mapping[str, str]) -> dict[str, str]:
    """As many whole files as fit, the smallest first."""
    room, chosen = FILE_CHARACTERS, set()
    for path in sorted(files, key=lambda path: len(files[path])):
        room -= len(path) + len(files[path])
        if room >= 0:
            chosen.add(path)
    return {path: text for path, text in files.items() if path in chosen}


def _readings(task: Task, result: Measurement) -> str:
    parts = [f"ran {format_duration(result.seconds)}"]
    if result.curve and len(result.curve.points) > 1:
        parts.append(_curve(task, result.curve))
    if result.metrics:
        printed = ", ".join(f"{name} {number(value, 4)}" for name, value in result.metrics.items())
        parts.append(f"also printed {one_line(printed, 400)}")
    return "; ".join(parts)


def _curve(task: Task, curve: Curve) -> str:
    last = len(curve.points) - 1
    sample = [curve.points[index] for index in sorted({round(last * fifth / 5) for fifth in range(6)})]
    points = ", ".join(f"{number(value, 4)} at {format_duration(seconds)}" for seconds, value in sample)
    return f"{one_line(curve.name)} over {curve.count} points: {points} ({_trend(task, curve)} at the end)"


def _trend(task: Task, curve: Curve) -> str:
    """The last fifth against the one before."""
    values = [value for _, value in curve.points]
    fifth = max(1, len(values) // 5)
    change = fmean(values[-fifth:]) - fmean(values[-2 * fifth : -fifth])
    if abs(change) <= 0.01 * (max(values) - min(values)):
        return "flat"
    # A curve other than the metric's has no stated goal, so the way that it went overall counts as better.
    better = values[-1] - values[0] if task.curve not in (None, task.metric) else task.sign
    return "still improving" if change * better > 0 else "falling off"
