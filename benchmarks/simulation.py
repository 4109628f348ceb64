"""The shipped planner on a simulated clock, with a world in place of the agent, the runner and the store of trees."""

import heapq
import math
from collections.abc import Iterator, Set
from functools import cache
from typing import Any, Protocol

from autoresearch.config.schema import Config
from autoresearch.config.settings import resolve
from autoresearch.journal import events as ev
from autoresearch.journal.records import Measurement, Snapshot
from autoresearch.journal.state import RunState
from autoresearch.loop.budget import Budget
from autoresearch.loop.decisions import event_for
from autoresearch.loop.planner import Planner
from autoresearch.selection.selection import Selection

Edits = Set[int]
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

    def run(self, edits: Edits) -> float | None: ...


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
        return ""

    def texts(self, tree: str) -> Iterator[tuple[str, str]]:
        return iter(())


@cache
def _config(settings: tuple[tuple[str, Any], ...]) -> Config:
    return resolve(SETTINGS, dict(settings))


def simulate(world: World, seed: int, settings: dict[str, Any]) -> RunState:
    """A whole run. An evaluation takes one second and a call takes none, so evaluations are the bottleneck."""
    trees, config = EditSets(world), _config(tuple(settings.items()))
    snapshot, slots, now = Snapshot(tree=trees.name(frozenset())), config.search.jobs, 0.0
    state = RunState(ev.RunStarted(at=now, name="simulated", config=config, snapshot=snapshot, seed=seed, sandbox=""))
    selection, running = Selection(state, trees), []

    def record(event: ev.Event) -> None:
        vars(event)["at"] = now
        state.apply(event)

    while state.status == "running":
        action = Planner(state, selection, Budget(state, slots, now), True, len(running) < slots, None).next_action()
        if not action:
            now, number, result = heapq.heappop(running)
            record(ev.EvaluationFinished(evaluation=number, result=result))
            continue
        record(event := event_for(action, state, selection, slots))
        if isinstance(event, ev.CallStarted):
            parent = trees.edits[state.iterations[event.iteration].parent.start.tree]
            world.propose(parent, event.iteration)
            tree = trees.name(parent | {event.iteration})
            record(ev.CallFinished(call=event.call, ending="done", cost_usd=0.0, tree=tree))
        elif isinstance(event, ev.EvaluationStarted):
            value = world.run(trees.edits[event.tree])
            result = Measurement(value=value, failure="crash" if value is None else None, seconds=1.0)
            heapq.heappush(running, (now + 1, event.evaluation, result))
    return state


def search(world: World, keep: str, seed: int, evaluations: int, jobs: int = 1) -> RunState:
    """A search with the machine time for this many evaluations on each slot, repeats and combinations included.

    Every rule gets the same further time for the final measurement.
    """
    limit = evaluations + 0.5 + math.ceil(FINAL_RESERVE / jobs)
    return simulate(world, seed, {"search.keep": keep, "search.jobs": jobs, "limits.time": limit})


def result(state: RunState) -> frozenset[int]:
    return frozenset(state.best.start.edits)
