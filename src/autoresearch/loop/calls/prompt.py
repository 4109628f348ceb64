"""What an agent is told. All but the user's notes has a bound, so a prompt is as long at iteration 2,000 as at 100."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from typing import Any

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PackageLoader, StrictUndefined, TemplateError

from autoresearch.config.schema import Rung
from autoresearch.errors import UsageError
from autoresearch.evaluation.logs import run_and_scorer_output
from autoresearch.journal.folder import RunFolder
from autoresearch.journal.records import Role
from autoresearch.journal.state import Evaluation, Iteration, RunState
from autoresearch.loop.budget import run_timeout
from autoresearch.loop.calls import results
from autoresearch.loop.calls.notes import notes_text
from autoresearch.loop.turns import tuner_may_take_turns, tuner_turn_is_near
from autoresearch.project.outline import outline, project_outline
from autoresearch.project.paths import edit_matcher, is_source
from autoresearch.project.trees import Trees
from autoresearch.selection.selection import Selection
from autoresearch.text import dollars, fenced, format_duration, number, one_line, plain, shorten, title

OVERRIDES = "autoresearch-prompts"  # a folder beside the config, whose templates replace ours
RECENT = 10
OLDER = 30  # of those in the best tree, and as many again of the rest
POSTMORTEMS = 4
ALL_FILES_CHARACTERS = 60_000  # a larger edit set gets an outline, and only the files in play
IN_PLAY_CHARACTERS = 80_000
SCRIPT_BYTES = 4_000


class Prompter:
    """`rung` is the reader's, with the time that its call has; None for an outside agent."""

    def __init__(self, state: RunState, selection: Selection, folder: RunFolder) -> None:
        self._state, self._selection, self._trees, self._folder = state, selection, selection.trees, folder
        self._templates = Environment(
            loader=ChoiceLoader(
                [FileSystemLoader(folder.project / OVERRIDES, "utf-8-sig"), PackageLoader("autoresearch", "prompts")]
            ),
            undefined=StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
        )
        self._templates.filters.update(
            dollars=dollars,
            duration=format_duration,
            fenced=fenced,
            headline=self._headline,
            line=one_line,
            number=number,
            quoted=lambda text, limit: fenced(plain(shorten(text, limit)).strip()),
            readings=partial(results.readings, state),
            title=title,
            value=state.show,
        )

    def system(self, rung: Rung | None) -> str:
        return self._render("system", rung=rung)

    @cached_property
    def task(self) -> str:
        start = self._state.start
        return self._render(
            "task",
            brief=start.brief.strip(),
            network=self._state.config.sandbox.network,
            hardware=self._state.hardware,
            outline=project_outline(self._folder.project, self._trees, start.snapshot),
            digest=start.digest,
            scripts=self._scripts(),
        )

    def _scripts(self) -> dict[str, str]:
        """The short files that `task.run` names and the agent cannot edit. They say what is measured."""
        task, tree = self._state.config.task, self._state.start.snapshot.tree
        paths = [path for path in sorted(_paths_in(task.run)) if is_source(path) and not edit_matcher(task.edit)(path)]
        files = {path: file for path in paths[:3] if (file := self._trees.file(tree, path)) and not file.is_binary}
        return {
            path: plain(file.data.decode(errors="replace"))
            for path, file in files.items()
            if len(file.data) <= SCRIPT_BYTES
        }

    def prompt(
        self,
        role: Role,
        files: Mapping[str, str],
        iteration: Iteration | None = None,
        rung: Rung | None = None,
        max_cost_usd: float | None = None,
    ) -> str:
        state, task = self._state, self._state.config.task
        assert state.baseline and state.best
        shown = self._shown(files, iteration)
        unshown = [path for path in files if path not in shown]
        recent, older = state.judged[-RECENT:], self._older()
        others = [each for each in state.open.values() if each is not iteration]
        last = next((each for each in reversed(recent) if each.last_run), None)
        discarded = next((each for each in reversed(recent) if self._is_discarded(each)), None)
        killed_after = run_timeout(task, task.budget, state.baseline.result)
        return self._render(
            role,
            iteration=iteration,
            diff=self._diff(iteration),
            files=shown,
            unshown=unshown,
            unshown_outline=outline(unshown, lambda path: len(files[path].encode())),
            baseline=state.baseline.result,
            best=state.best.result,
            best_output=self._output(state.best),
            last=last,
            last_output=self._output(last.last_run) if last and last.last_run is not state.best else None,
            discarded=discarded if discarded is not iteration else None,
            discarded_diff=self._diff(discarded),
            killed_after=None if math.isinf(killed_after) else killed_after,
            noise=self._selection.rule.noise,
            recent=recent,
            older=older,
            omitted=len(state.judged) - len(recent) - len(older),
            in_flight=[each for each in others if each.tree],
            peers=sum(not each.tree for each in others),
            postmortems=[each for each in state.judged if each.analyses.get("postmortem")][-POSTMORTEMS:],
            backtrack=next((each for each in reversed(recent) if each.analyses.get("backtrack")), None),
            notes=state.notes,
            own_notes=notes_text(self._trees, state.agent_notes),
            new_strategy=bool(iteration and iteration.start.new_strategy),
            tuner_may_run=tuner_may_take_turns(state),
            tuner_is_near=tuner_turn_is_near(state),
            rung=rung,
            call_seconds=rung.seconds if rung and not math.isinf(rung.seconds) else None,
            call_usd=max_cost_usd,
        )

    def _shown(self, files: Mapping[str, str], iteration: Iteration | None) -> dict[str, str]:
        if sum(len(path) + len(text) for path, text in files.items()) <= ALL_FILES_CHARACTERS:
            return dict(files)
        room, chosen = IN_PLAY_CHARACTERS, set()
        for path in dict.fromkeys(self._in_play(files, iteration)):
            if path in files and len(files[path]) <= room:
                room -= len(files[path])
                chosen.add(path)
        return {path: text for path, text in files.items() if path in chosen}

    def _in_play(self, files: Mapping[str, str], iteration: Iteration | None) -> Iterator[str]:
        """The files of this edit and the latest ones, then those that the user or the best code points to."""
        state, task = self._state, self._state.config.task
        for each in filter(None, (iteration, *reversed(state.judged[-3:]))):
            yield from self._trees.changed(each.parent.start.tree, each.tree) if each.tree else ()
        said = " ".join([task.run, *task.edit, state.start.brief, *(note.text for note in state.notes)])
        named = _paths_in(said)
        yield from (path for path in files if path in named or path.rpartition("/")[2] in named or len(files) == 1)
        yield from self._trees.changed(state.start.snapshot.tree, state.best_tree)

    def _older(self) -> list[Iteration]:
        older, in_best = self._state.judged[:-RECENT], set(self._state.best.start.edits if self._state.best else ())
        kept = [each for each in older if each.number in in_best][-OLDER:]
        rest = [each for each in older if each.number not in in_best][-OLDER:]
        return sorted(kept + rest, key=lambda each: each.number)

    def _is_discarded(self, iteration: Iteration) -> bool:
        """Whether a model's or the user's edit ran and is not in the best. The tuner's are told by their titles."""
        assert self._state.best
        in_best = iteration.number in self._state.best.start.edits
        return bool(iteration.last_run) and not in_best and iteration.start.source != "tuner"

    def _diff(self, iteration: Iteration | None) -> str:
        return self._trees.diff(iteration.parent.start.tree, iteration.tree) if iteration and iteration.tree else ""

    def _output(self, evaluation: Evaluation | None) -> tuple[str, str] | None:
        if not evaluation or not evaluation.result:
            return None
        if evaluation.result.failure:
            return evaluation.result.tail, ""
        log = self._folder.log(evaluation.start.evaluation)
        return run_and_scorer_output(log, scored=bool(self._state.config.task.score))

    def _headline(self, iteration: Iteration) -> str:
        effect = iteration.verdict.effect if iteration.verdict else None
        return results.headline(
            self._state, iteration, effect and (self._selection.rule.effect(iteration.number) or effect)
        )

    def _render(self, name: str, **values: Any) -> str:
        config = self._state.config
        try:
            template = self._templates.get_template(f"{name}.md")
            return template.render(task=config.task, search=config.search, **values).strip()
        except (TemplateError, UnicodeDecodeError) as error:
            raise UsageError(f"The prompt template {name}.md, or one that it includes, is broken: {error}.") from None


def _paths_in(text: str) -> set[str]:
    return {word.strip("./") for word in re.findall(r"[\w./-]+", text)}


def next_prompt(state: RunState, trees: Trees, folder: RunFolder) -> str:
    """All that the next proposal would be told. In a manual run, that is for an outside agent."""
    prompter = Prompter(state, Selection(state, trees), folder)
    rung = state.rung(state.position.step) if state.ladder else None
    prompt = prompter.prompt("propose", trees.editable(state.best_tree, state.config.task.edit), rung=rung)
    return f"{prompter.system(rung)}\n\n{prompter.task}\n\n{prompt}"
