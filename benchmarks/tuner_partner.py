"""Does the tuner help or hurt a model's run? `python -m benchmarks.tuner_partner [RUNS]`

A simulation: the tuner and the rule that grants its turns are the shipped ones, and the model and the task are made up.
"""

import random
import sys
from dataclasses import dataclass, replace
from statistics import fmean

from autoresearch.journal.records import Source
from autoresearch.loop.turns import tuner_due
from autoresearch.tuner.agent import Tried, Tuner
from autoresearch.tuner.knobs import marked_knobs
from benchmarks.ladders import BASELINE, NOISE, OPUS, Ideas, Model, interval

ITERATIONS = 20
WEIGHTS = (8.0, 4.0, 2.0, 0.0)  # points lost for the squared distance of each knob from its optimum
KNOB_TURNS, RIGHT_WAY = 0.25, 0.7  # the model turns a knob too, and more often than not the right way
DRIFT = 0.03  # how far a change of structure moves each optimum

MODELS = {
    "slows down": OPUS,  # as in the published runs
    "steady, small gains": replace(OPUS, ideas=(Ideas(BASELINE + 100, 0.001),)),
    "steady, large gains": replace(OPUS, ideas=(Ideas(BASELINE + 100, 0.004),)),
}


@dataclass(frozen=True)
class Knobs:
    name: str
    distance: float  # from the optimum at the start, as a share of the range
    importance: float = 1.0


KNOBS = (Knobs("badly set", 0.35), Knobs("well set", 0.0), Knobs("irrelevant", 0.35, importance=0.0))


@dataclass(frozen=True)
class Code:
    structure: int
    level: float  # its accuracy with every knob at the optimum
    optimum: tuple[float, ...]
    values: tuple[float, ...]

    def files(self) -> dict[str, str]:
        knobs = "".join(f"K{index} = {value}  # tune: 0.0..1.0\n" for index, value in enumerate(self.values))
        return {"train.py": f"STRUCTURE = {self.structure}\n{knobs}"}

    def accuracy(self, knobs: Knobs) -> float:
        losses = (w * (value - best) ** 2 for w, value, best in zip(WEIGHTS, self.values, self.optimum, strict=True))
        return self.level - knobs.importance * sum(losses)


def model_edit(model: Model, code: Code, iteration: int, rng: random.Random) -> Code:
    if rng.random() < KNOB_TURNS:
        index, values = rng.randrange(len(WEIGHTS)), list(code.values)
        up = (code.optimum[index] > values[index]) == (rng.random() < RIGHT_WAY)
        values[index] = round(min(1.0, max(0.0, values[index] + rng.uniform(0.05, 0.3) * (1 if up else -1))), 3)
        return replace(code, values=tuple(values))
    optimum = tuple(best + rng.gauss(0, DRIFT) for best in code.optimum)
    return Code(iteration + 1, code.level + model.effect(code.level, 0.0, rng), optimum, code.values)


def tuner_edit(tuner: Tuner, code: Code, history: list[Tried], seed: int) -> Code:
    _, files = tuner.propose(code.files(), history, random.Random(f"{seed} {len(history) - 1}"), partner=True)
    knobs = marked_knobs(files)
    return replace(code, values=tuple(float(knob.text) for knob in knobs))


def simulate(model: Model, knobs: Knobs, tune: bool, seed: int) -> tuple[float, int]:
    """The true accuracy at the end of a greedy run, and the tuner's turns."""
    rng, tuner = random.Random(seed), Tuner()
    values = tuple(round(rng.uniform(0.1, 0.9), 3) for _ in WEIGHTS)
    optimum = tuple(value + knobs.distance * (1 if value < 0.5 else -1) for value in values)
    best = Code(0, BASELINE, optimum, values)
    seen = best.accuracy(knobs) + rng.gauss(0, NOISE)
    history = [Tried("baseline", seen, best.files)]
    turns: list[tuple[Source, float | None]] = []
    for iteration in range(ITERATIONS):
        source: Source = "tuner" if tune and tuner_due(turns, ITERATIONS - iteration) else "ladder"
        # The model's nth proposal has the same luck with and without the tuner, which narrows the paired interval.
        luck = random.Random(f"{seed} {source} {sum(each == source for each, _ in turns)}")
        code = tuner_edit(tuner, best, history, seed) if source == "tuner" else model_edit(model, best, iteration, luck)
        score = code.accuracy(knobs) + luck.gauss(0, NOISE)
        history.append(Tried(str(iteration), score, code.files))
        turns.append((source, max(0.0, score - seen)))
        if score > seen:
            best, seen = code, score
    return best.accuracy(knobs), sum(source == "tuner" for source, _ in turns)


def main(count: int = 400) -> None:
    print(f"Simulation: {count} seeded runs of {ITERATIONS} iterations for each row, with 95% intervals.\n")
    print("| model | knobs | result without | with the tuner | paired difference | tuner's turns |")
    print("|---|---|---|---|---|---|")
    for name, model in MODELS.items():
        for knobs in KNOBS:
            alone = [(simulate(model, knobs, False, seed))[0] for seed in range(count)]
            runs = [simulate(model, knobs, True, seed) for seed in range(count)]
            results, turns = [result for result, _ in runs], fmean(turns for _, turns in runs)
            difference = interval([a - b for a, b in zip(results, alone, strict=True)], "+")
            means = f"{fmean(alone):.2f} | {fmean(results):.2f}"
            print(f"| {name} | {knobs.name} | {means} | {difference} | {turns:.1f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
