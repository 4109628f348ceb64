"""The values that events carry. They are part of the journal's format."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from autoresearch.units import quantity

Role = Literal["propose", "repair", "backtrack", "postmortem"]
ANALYSES: tuple[Role, ...] = ("backtrack", "postmortem")  # the read-only roles
Failure = Literal["crash", "overrun", "pruned", "failed_checks"]
Rejection = Literal["out_of_scope", "no_change"]
Outcome = Literal["keep", "discard", "agent_timeout"] | Failure | Rejection
Status = Literal["running", "finished", "stopped", "interrupted", "failed"]
# Who made a proposal: a rung of the ladder, the tuner on a turn of its own, or the user through `try`.
Source = Literal["ladder", "tuner", "manual"]
# baseline: the unedited code. repeat: the same again, to learn the noise. edit: an iteration's proposal.
# retest: one of a pair of runs, with and without an edit, or known code that `try` measures again.
# combine: known edits together, with no new one.
# last_combine: the best, with just the edits that are believed to help when the search ends.
# control: the best code again, to test the machine. final, final_baseline: the fresh measurement at the end.
# trial: an unfinished edit, run for its author. No verdict rests on it.
Purpose = Literal[
    "baseline", "repeat", "edit", "retest", "combine", "last_combine", "control", "final", "final_baseline", "trial"
]
COMBINATIONS: tuple[Purpose, ...] = ("combine", "last_combine")
FINAL_PURPOSES: tuple[Purpose, ...] = ("final", "final_baseline")
# Which of the seeds that a program fixes are varied: none, those of its global generators, or all.
Reseed = Literal["none", "global", "all"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Snapshot(Record):
    """The user's folder as the run found it. Paths are relative to the project, unless absolute."""

    tree: str
    inputs: tuple[str, ...] = ()  # not copied: they show through read-only
    outputs: tuple[str, ...] = ()  # folders that start empty and writable
    hidden: tuple[str, ...] = ()  # only the scorer reads them
    secrets: tuple[str, ...] = ()  # nothing reads them


class EvaluationSpec(Record):
    """What to evaluate. The planner writes it, the journal stores it and the runner follows it."""

    purpose: Purpose
    tree: str
    seed: int
    budget: float = 0.0  # seconds. Format 1 has none, so it is filled in when such a journal is read
    reseed: Reseed = "none"


class Curve(Record):
    name: str
    points: tuple[tuple[float, float], ...]  # (seconds, value): finite, and thinned to a few dozen
    count: int  # before thinning


class TieBreak(Record):
    """An edit left the metric as it was, and changed a value that `prefer` names."""

    metric: str
    is_better: bool


class Measurement(Record):
    """What one evaluation found: a value or a failure, never both."""

    value: float | None = None
    failure: Failure | None = None
    reason: str = ""  # the failure's cause, in words
    tail: str = ""  # the end of the failed stage's output
    test: float | None = None
    metrics: dict[str, float] = {}  # the other printed metrics, by their last finite value
    curve: Curve | None = None
    # What a wildcard metric, `require` and `prefer` name: by the name as they give it, each value that it matched.
    tracked: dict[str, dict[str, float]] = {}
    units: dict[str, str] | None = None  # of each value that has one, the metric too. None before format 3
    tie_break: TieBreak | None = None
    seconds: float = 0.0  # of the `run` stage alone
    pairs_seconds: float = 0.0  # of the further runs that judged a relative bound or a tie
    cost_usd: float = 0.0

    @property
    def tracked_values(self) -> dict[str, float]:
        return {name: value for values in self.tracked.values() for name, value in values.items()}

    def show(self, name: str, value: float | None, digits: int | None = None) -> str:
        return quantity(value, (self.units or {}).get(name, ""), digits)

    def changes_from(self, other: "Measurement | None", most: int = 12) -> str:
        """The tracked values in words, those that differ most from the other's first."""
        ours, theirs = self.tracked_values, other.tracked_values if other and other is not self else {}
        shares = {name: (value - theirs[name]) / abs(theirs[name]) for name, value in ours.items() if theirs.get(name)}
        ranked = sorted(ours, key=lambda name: (-abs(shares.get(name, 0.0)), -ours[name]))
        words = [
            f"{name} {self.show(name, ours[name], 3)}" + (f" ({shares[name]:+z.1%})" if name in shares else "")
            for name in ranked[:most]
        ]
        return ", ".join(words) + (f" and {len(ours) - most} more" if len(ours) > most else "")


class Effect(Record):
    """What an edit is believed to add to the score, in the metric's units. Positive helps, whatever the goal."""

    mean: float
    sd: float


class Position(Record):
    """Where the ladder stands."""

    step: int = 0
    streak: int = 0
    # These two count the ladder's judged turns.
    since: int = 0  # how many there were when it came to this rung
    backed_off: int | None = None  # how many when `progress` began to spare the top rung; None unless it does so now


class Estimate(Record):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


class Change(Record):
    """A value beside the metric, from the baseline to the result."""

    name: str
    baseline: float
    value: float
    unit: str = ""
    ratio: Estimate | None = None  # of the value to the baseline's


class Final(Record):
    """The result, measured afresh. An interval is 95%, and missing where it would mislead."""

    value: float
    low: float | None = None
    high: float | None = None
    runs: int
    test: float | None = None
    test_low: float | None = None
    test_high: float | None = None
    baseline: float
    baseline_test: float | None = None
    gain: Estimate | None = None  # positive helps, whatever the goal. On the test split, where there is one
    ratio: Estimate | None = None  # the same as a factor, for a metric that is compared by ratios
    changes: tuple[Change, ...] = ()
    flaw: str = ""  # why any gain is not a clean one, such as "1 of 3 final runs failed"
    established: bool  # whether the gain over the baseline is beyond doubt
    note: str = ""
