"""The real engine with a simulated runner and agent, on a simulated clock."""

import asyncio
import random
import selectors
import time
from contextlib import closing, suppress
from types import SimpleNamespace

from autoresearch.agents.base import Reply
from autoresearch.agents.clock import CallClock
from autoresearch.errors import Fault, TransientFault
from autoresearch.journal import events as ev
from autoresearch.journal.file import Journal
from autoresearch.journal.folder import RunFolder
from autoresearch.journal.records import Measurement
from autoresearch.loop.executor import Executor
from autoresearch.loop.resources import RunResources, ShellPlaces
from autoresearch.masking import Masker
from autoresearch.project.snapshot import take_snapshot
from autoresearch.project.trees import Trees

TASK = {"task.run": "run $AUTORESEARCH_SEED", "task.edit": "knobs.txt", "task.metric": "m", "task.goal": "maximize"}
PRICES = {"free": 0.0, "small": 0.05, "large": 0.3, "unpriced": None, "tuner": 0.0}
LONGEST_SECONDS, MOST_EVENTS = 5000, 3000  # a run that passes either would never end


class Clock(selectors.DefaultSelector):
    """An event loop's selector that jumps to the next timer instead of waiting for it."""

    now = 0.0

    def close(self):
        """It outlives each loop."""

    def select(self, timeout=None):
        assert timeout is not None and self.now < LONGEST_SECONDS, "the run hangs"
        self.now += timeout
        return []

    def loop(self):
        loop = asyncio.SelectorEventLoop(self)
        loop.time = lambda: self.now
        return loop


class Stamped(Journal):
    def append(self, event):
        vars(event)["at"] = time.time()  # the field's default holds on to the real clock
        super().append(event)


class World:
    """The runner and the agent. A tree scores the sum of its knobs, and an edit sets one of them."""

    hardware = "no real machine"

    def __init__(self, rng, trees):
        self.rng, self.trees = rng, trees
        self.noise, self.evaluation_usd = rng.choice([0, 0.5]), rng.choice([0, 0, 0.1])
        self.trouble, self.call_seconds = rng.choice([0, 0.1, 0.25]), rng.choice([0.01, 0.5, 2])

    async def evaluate(self, job, report):
        await asyncio.sleep(self.rng.choice([0.5, 1, 1]))
        if self.rng.random() < self.trouble / 2:
            raise TransientFault("a worker was lost")
        if not job.first_run and self.rng.random() < self.trouble:
            failure = self.rng.choice(["crash", "overrun", "pruned", "failed_checks"])
            return Measurement(failure=failure, cost_usd=self.evaluation_usd)
        knobs = self.trees.file(job.spec.tree, "knobs.txt").data.decode().splitlines()[::2]
        value = sum(float(line.split()[2]) for line in knobs) + self.rng.gauss(0, self.noise)
        return Measurement(value=value, test=value if job.test else None, cost_usd=self.evaluation_usd)

    async def call(self, request):
        rng, cost = self.rng, PRICES[request.rung.model]
        seconds = self.call_seconds * rng.choice([0.5, 1, 1])
        await asyncio.sleep(min(seconds, request.rung.seconds))
        if rng.random() < self.trouble / 2:
            raise TransientFault("busy", cost_usd=rng.choice([0.0, cost]))
        if rng.random() < self.trouble / 20:
            raise Fault("the key was refused")
        if request.edit and request.harness and rng.random() < self.trouble:
            await request.harness.trial(rng.choice([None, 0.5]), CallClock(rng.choice([1.1, 60])))
        if request.edit and rng.random() > self.trouble / 2:
            lines, knob = request.files["knobs.txt"].splitlines(), rng.randrange(6)
            lines[2 * knob] = f"k{knob} = {rng.randint(-9, 9)} # tune: -9..9"
            (request.folder / "knobs.txt").write_text("\n".join(lines) + "\n")
        return Reply("An idea.", cost, timed_out=seconds > request.rung.seconds or rng.random() < self.trouble / 4)


class Campaign:
    """One run, and the processes that work on it in turn."""

    def __init__(self, project, config, seed, clock):
        (project / "knobs.txt").write_text("".join(f"k{n} = 0 # tune: -9..9\npart {n}\n" for n in range(6)))
        self.folder, self.clock, self.processes = RunFolder.create(project, "random"), clock, 0
        self.trees = Trees(self.folder.trees)
        self.world = World(random.Random(f"world {seed}"), self.trees)
        snapshot = take_snapshot(project, config.task, self.trees, ())
        start = ev.RunStarted(at=0, name="random", config=config, snapshot=snapshot, seed=seed, sandbox="off")
        Journal.create(self.folder.journal, start)

    def work(self, config=None):
        """Run to the end, resuming after each fault that stops it."""
        while True:
            self.processes += 1
            with closing(Stamped(self.folder.journal)) as journal, suppress(Fault):
                journal.append(ev.Resumed(config=config or journal.state.config, sandbox="off"))
                executor = Executor(self.folder, journal, self._lab(journal.state.config), [check_event])
                with asyncio.Runner(loop_factory=self.clock.loop) as runner:
                    runner.run(executor.run())
                return journal.state

    def cut(self, rng):
        """As if the process had been killed after any byte."""
        data = self.folder.journal.read_bytes()
        self.folder.journal.write_bytes(data[: rng.randint(data.index(b"\n") + 1, len(data))])

    def _lab(self, config):
        project, world, sandbox = self.folder.project, self.world, SimpleNamespace(input_root=lambda path: path)
        scratch, agents = self.folder.path / f"scratch{self.processes}", {"claude": world, "tuner": world}
        return RunResources(
            project,
            scratch,
            self.trees,
            sandbox,
            "off",
            world,
            config.search.jobs,
            agents,
            (),
            ShellPlaces(None, ()),
            Masker(),
        )


def check_event(event, state):
    limits, slots = state.config.limits, [each.start.slot for each in state.running.values()]
    assert len(state.calls) + len(state.evaluations) + len(state.bests) < MOST_EVENTS, "the run spins"
    assert len(set(slots)) == len(slots) <= state.config.search.jobs
    if isinstance(event, ev.IterationStarted):
        assert limits.iterations is None or len(state.iterations) <= limits.iterations
    if isinstance(event, ev.CallStarted):
        answered = [call for call in state.iterations[event.iteration].calls if call.answered and not call.redone]
        allowed = state.config.search.repairs if event.role == "repair" else 1
        assert sum(call.start.role == event.role for call in answered) < allowed, "an answered call is repeated"
