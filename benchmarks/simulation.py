"""The shipped planner on a simulated clock, with a world in place of the agent, the runner and the store of trees."""

import heapq
from collections.abc import Iterator, Set
from functools import cache
from itertools import count
from typing import Any, Protocol

from autoresearch.config.schema import Config
from autoresearch.config.settings import resolve
from autoresearch.journal import events as ev
from autoresearch.journal.records import EvaluationSpec, Measurement, Snapshot
from autoresearch.journal.state import RunState
from autoresearch.loop.budget import Budget
from autoresearch.loop.decisions import event_for
from autoresearch.loop.planner import Planner
from autoresearch.project.files import PLAIN, File
from autoresearch.selection.selection import Selection

Edits = Set[int]
MINUTE = 60.0
FINAL_RESERVE = 8  # evaluations that a run sets aside for its final measurement
SETTINGS = {
    "task": {"run": "run $AUTORESEARCH_SEED", "edit": "code", "metric": "score", "goal": "maximize"},
    "ladder.policy": "fixed",
    "search": {"repairs": 0, "postmortem": False, "tune": False},
    "limits": {"iterations": "none", "cost": "none"},
}


class World(Protocol):
    def propose(self, parent: Edits, new: int) -> None:
        """Make a new edit to this tree."""

    def merges(self, edits: Edits, edit: int) -> bool:
        """Whether an older edit can be switched in this tree."""

    def run(self, edits: Edits, spec: EvaluationSpec) -> float | None: ...


class EditSets:
    """Stands in for the store of trees: a tree is the set of edits in it."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.edits: dict[str, frozenset[int]] = {}
        self._names: dict[frozenset[int], str] = {}

    def name(self, edits: frozenset[int]) -> str:
        name = self._names.setdefault(edits, str(len(self._names)))
        self.edits[name] = edits
        return name

    def merge(self, base: str, ours: str, theirs: str) -> str | None:
        (edit,) = self.edits[base] ^ self.edits[theirs]
        return self.name(self.edits[ours] ^ {edit}) if self._world.merges(self.edits[ours], edit) else None

    def diff(self, old: str, new: str) -> str:
        return getattr(self._world, "diff", "")

    def texts(self, tree: str) -> Iterator[tuple[str, str]]:
        yield "code.py", getattr(self._world, "code", "")

    def file(self, tree: str, path: str) -> File:
        return File(PLAIN, self._world.code.encode())


@cache
def _config(settings: tuple[tuple[str, Any], ...]) -> Config:
    return resolve(SETTINGS, dict(settings))


def simulate(world: World, seed: int, settings: dict[str, Any], call_seconds: float = 0.0) -> RunState:
    """A whole run, in which an evaluation takes a minute. By default a call takes no time at all."""
    trees, config = EditSets(world), _config(tuple(settings.items()))
    snapshot, slots, now = Snapshot(tree=trees.name(frozenset())), config.search.jobs, 0.0
    state = RunState(ev.RunStarted(at=now, name="simulated", config=config, snapshot=snapshot, seed=seed, sandbox=""))
    selection, underway, order = Selection(state, trees), [], count()

    def record(event: ev.Event) -> None:
        vars(event)["at"] = now
        state.apply(event)

    while state.status == "running":
        free = sorted(set(range(slots)) - {each.start.slot for each in state.running.values()})
        action = Planner(state, selection, Budget(state, slots, now), True, bool(free), None).next_action()
        if not action:
            now, _, event = heapq.heappop(underway)
            record(event)
            continue
        record(event := event_for(action, state, selection, free))
        if isinstance(event, ev.CallStarted):
            parent = trees.edits[state.iterations[event.iteration].parent.start.tree]
            world.propose(parent, event.iteration)
            tree = trees.name(parent | {event.iteration})
            end = ev.CallFinished(call=event.call, ending="done", seconds=call_seconds, cost_usd=0.0, tree=tree)
            heapq.heappush(underway, (now + call_seconds, next(order), end)) if call_seconds else record(end)
        elif isinstance(event, ev.EvaluationStarted):
            value = world.run(trees.edits[event.tree], event)
            result = Measurement(value=value, failure="crash" if value is None else None, seconds=MINUTE)
            end = ev.EvaluationFinished(evaluation=event.evaluation, result=result)
            heapq.heappush(underway, (now + MINUTE, next(order), end))
    return state


def search(world: World, keep: str, seed: int, evaluations: int, jobs: int = 1) -> RunState:
    """A search with the machine time for this many evaluations, repeats and combinations included.

    Every rule gets the same further time to finish, with its final runs. Parallel runs are limited by count instead.
    """
    settings = {"search.keep": keep, "limits.time": MINUTE * (evaluations + FINAL_RESERVE + 0.5)}
    if jobs > 1:  # that limit leaves out the evidence rule's repeat of the baseline, and its last combination
        settings = {
            "search.keep": keep,
            "search.jobs": jobs,
            "limits.evaluations": evaluations - 2 * (keep == "evidence"),
        }
    return simulate(world, seed, settings | getattr(world, "settings", {}))


def result(state: RunState) -> frozenset[int]:
    return frozenset(state.best.start.edits)
