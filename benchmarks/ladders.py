"""The shipped ladder policies against simulated rungs: `python -m benchmarks.ladders [RUNS]`.

No model is called. Costs and times are the published means for each rung. The rungs' skills were set so that the
published presets come out near their published results, which the first table shows.
"""

import random
import sys
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev
from typing import NamedTuple

from autoresearch.config.schema import LadderPolicy
from autoresearch.journal.records import Position
from autoresearch.loop.ladder import Turn, advance, next_turn

BASELINE, NOISE = 82.2, 0.1  # accuracy, in points
EVALUATION_SECONDS, PATIENCE = 300, 3


class Ideas(NamedTuple):
    ceiling: float  # the accuracy that ideas of this kind can reach
    stride: float  # the mean share of the way there that one of them covers


OBVIOUS, DESIGN, POLISH = Ideas(88.3, 0.95), Ideas(93.2, 0.6), Ideas(94.2, 0.2)


@dataclass(frozen=True)
class Model:
    dollars: float
    seconds: float
    hit: float  # the chance that a proposal helps, while the model has an idea left
    ideas: tuple[Ideas, ...]

    def effect(self, value: float, luck: float, rng: random.Random) -> float:
        hit, size, loss = rng.random() < self.hit, rng.uniform(0.4, 1.6), rng.expovariate(1 / 0.6)
        gain = max(stride * (ceiling + luck - value) for ceiling, stride in self.ideas)
        return gain * size if hit and gain > 0 else -loss


HAIKU = Model(0.055, 28, 0.85, (OBVIOUS,))
SONNET = Model(0.155, 78, 0.6, (OBVIOUS, DESIGN))
OPUS = Model(0.32, 117, 0.75, (OBVIOUS, DESIGN, POLISH))
CRUMBS = Model(0.098, 28, 0.75, (OBVIOUS, Ideas(POLISH.ceiling, 0.05)))  # haiku with the web, as in run 13


@dataclass(frozen=True)
class World:
    name: str
    rungs: tuple[Model, ...]
    iterations: int = 20


PUBLISHED = World("as published", (HAIKU, SONNET, OPUS))
CRUMB_WORLD = World("crumbs", (CRUMBS, SONNET, OPUS))
DEAD_END = Ideas(92.6, 0.6)
PLATEAU = World("plateau", (HAIKU, *(replace(model, ideas=(OBVIOUS, DEAD_END)) for model in (SONNET, OPUS))))
# Kind to the ratchet: only the top rung still finds anything, seldom, and it never runs out.
DROUGHTS = (HAIKU, SONNET, replace(OPUS, hit=0.15, ideas=(OBVIOUS, DESIGN, Ideas(100.0, 0.04))))
WORLDS = (
    PUBLISHED,
    World("good cheap rung", (replace(HAIKU, hit=0.7, ideas=OPUS.ideas), SONNET, OPUS)),
    World("useless cheap rung", (replace(HAIKU, hit=0.0), SONNET, OPUS)),
    CRUMB_WORLD,
    PLATEAU,
    replace(PLATEAU, iterations=100),
    World("long droughts", DROUGHTS, iterations=60),
)
POLICIES: tuple[LadderPolicy, ...] = ("ratchet", "progress", "fixed", "reset", "bidirectional")


@dataclass
class Run:
    values: list[float] = field(default_factory=list)  # the best code's true accuracy, after each iteration
    dollars: list[float] = field(default_factory=list)  # spent by then
    hours: float = 0.0


def simulate(world: World, policy: LadderPolicy, seed: int) -> Run:
    """Serial and greedy, as published. `fixed` has the top rung alone."""
    rungs = world.rungs[-1:] if policy == "fixed" else world.rungs
    top, rng = len(rungs) - 1, random.Random(seed)
    luck = rng.gauss(0, 0.3)  # some runs find a better family of ideas than others
    value, seen, spent = BASELINE, BASELINE + rng.gauss(0, NOISE), 0.0
    position, turns, run = Position(), [], Run()
    for started in range(world.iterations):
        step, _ = next_turn(policy, top, position, started)
        proposed = value + rungs[step].effect(value, luck, rng)
        gain = max(0.0, proposed + rng.gauss(0, NOISE) - seen)
        if gain:
            value, seen = proposed, seen + gain
        turns.append(Turn(step, gain > 0, gain))
        position = advance(policy, PATIENCE, top, position, turns, NOISE).position
        spent += rungs[step].dollars
        run.values.append(value)
        run.dollars.append(spent)
        run.hours += (rungs[step].seconds + EVALUATION_SECONDS) / 3600
    return run


def interval(samples: list[float], sign: str = "") -> str:
    return f"{fmean(samples):{sign}.2f} ± {1.96 * stdev(samples) / len(samples) ** 0.5:.2f}"


def dollars_to_reach(target: float, runs: list[Run]) -> float | None:
    """The mean spend at the first iteration where the mean result is within the noise of the target."""
    for iteration in range(len(runs[0].values)):
        if fmean(run.values[iteration] for run in runs) >= target - NOISE:
            return fmean(run.dollars[iteration] for run in runs)
    return None


def print_fit(count: int) -> None:
    print("| published run | result | dollars | simulated result | simulated dollars |\n|---|---|---|---|---|")
    fits: list[tuple[str, World, LadderPolicy, float, float]] = [
        ("5, fixed opus", PUBLISHED, "fixed", 93.95, 2.10),
        ("9, ratchet", PUBLISHED, "ratchet", 93.79, 3.93),
        ("7, plateau", PLATEAU, "bidirectional", 92.82, 4.29),
        ("13, crumbs", replace(CRUMB_WORLD, rungs=(CRUMBS,)), "ratchet", 91.54, 1.96),
    ]
    for name, world, policy, result, dollars in fits:
        runs = [simulate(world, policy, seed) for seed in range(count)]
        value, spent = fmean(run.values[-1] for run in runs), fmean(run.dollars[-1] for run in runs)
        print(f"| {name} | {result:.2f} | {dollars:.2f} | {value:.2f} | {spent:.2f} |")


def print_world(world: World, count: int) -> None:
    runs = {policy: [simulate(world, policy, seed) for seed in range(count)] for policy in POLICIES}
    ratchet = [run.values[-1] for run in runs["ratchet"]]
    ratchet_dollars = fmean(run.dollars[-1] for run in runs["ratchet"])
    for policy, each in runs.items():
        results, reach = [run.values[-1] for run in each], dollars_to_reach(fmean(ratchet), each)
        cells = (
            f"{world.name}, {world.iterations}" if policy == "ratchet" else "",
            "fixed opus" if policy == "fixed" else policy,
            interval(results),
            interval([a - b for a, b in zip(results, ratchet, strict=True)], "+") if policy != "ratchet" else "",
            interval([run.dollars[-1] for run in each]),
            f"{fmean(run.hours for run in each):.1f}",
            "never" if reach is None else f"{reach:.2f} ({reach / ratchet_dollars:.0%})",
        )
        print("| " + " | ".join(cells) + " |")


def main(count: int = 1000) -> None:
    print(f"Simulation: {count} seeded runs for each row, with 95% intervals.\n")
    print_fit(count)
    print("\n| world, iterations | policy | true result | against ratchet | dollars | hours | dollars to match |")
    print("|---|---|---|---|---|---|---|")
    for world in WORLDS:
        print_world(world, count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
