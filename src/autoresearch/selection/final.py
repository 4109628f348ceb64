"""The final measurement: the result on fresh seeds, its interval, and whether the gain is beyond doubt."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import mean, stdev, variance

from autoresearch.journal.records import Effect, Final, Measurement, Seeding

# The gain is tested again after each extra baseline run, so four looks share the 5% of false claims.
_FALSE_CLAIMS = 0.05 / 4
_USUAL_RUNS = 3  # of the result; until they are in, a clear gain is not put in doubt by their small number
_UNCHANGED = "No edit beat the baseline, so this is the baseline."
_USE_OUR_SEED = "Seed the script from AUTORESEARCH_SEED to measure it."


@dataclass(frozen=True)
class _Samples:
    """The values of the result and of the baseline on one split."""

    result: list[float]
    baseline: list[float]

    @property
    def spread(self) -> float | None:
        """The pooled standard deviation of one run; None until some tree has run twice."""
        repeated = [values for values in (self.result, self.baseline) if len(values) > 1]
        if not repeated:
            return None
        squares = sum(variance(values) * (len(values) - 1) for values in repeated)
        return math.sqrt(squares / sum(len(values) - 1 for values in repeated))

    def gain(self, sign: int) -> float:
        return sign * (mean(self.result) - mean(self.baseline))

    def clear(self, sign: int, seeding: Seeding, runs: int = 0) -> bool:
        """Whether the gain passes a one-sided t test, or would with `runs` such runs of the result."""
        spread, ours, theirs = self.spread, max(runs, len(self.result)), len(self.baseline)
        if spread is None:
            return False
        if spread == 0 and seeding != "none" and theirs < 2:  # a coarse metric may have tied by chance
            return False
        error = spread * math.sqrt(1 / ours + 1 / theirs)
        return self.gain(sign) > t_quantile(ours + theirs - 2, 1 - _FALSE_CLAIMS) * error

    def interval(self, seeding: Seeding) -> tuple[float, float] | tuple[None, None]:
        centre, runs = mean(self.result), len(self.result)
        if self.spread == 0 and (runs > 1 or seeding == "none"):
            return centre, centre
        if runs < 2:
            return None, None
        # Where the result tied by chance, the baseline's runs show the noise that it hides.
        deviation = math.sqrt(variance(self.result)) or self.spread or 0.0
        half = t_quantile(runs - 1, 0.975) * deviation / math.sqrt(runs)
        return centre - half, centre + half


def in_doubt(sign: int, result: Sequence[Measurement], baseline: Sequence[Measurement], seeding: Seeding) -> bool:
    """Whether another baseline run would help to settle the gain. More runs of the result may be on their way."""
    val, test = _splits(result, baseline)
    if test.result and not test.baseline:
        return True
    headline = test if test.result else val
    if not headline.result or headline.spread is None or _unmeasured(val, seeding):
        return False
    return headline.gain(sign) > 0 and not headline.clear(sign, seeding, _USUAL_RUNS)


def summarize(
    sign: int, result: Sequence[Measurement], baseline: Sequence[Measurement], seeding: Seeding, unchanged: bool
) -> Final | None:
    """The final runs in `result` against every run of the baseline. None if all the final runs failed."""
    val, test = _splits(result, baseline)
    if not val.result:
        return None
    headline = test if test.result and test.baseline else val
    unmeasured = _unmeasured(val, seeding)
    established = not (unchanged or unmeasured) and headline.clear(sign, seeding)
    low, high = (None, None) if unmeasured else val.interval(seeding)
    test_low, test_high = (None, None) if unmeasured or not test.result else test.interval(seeding)

    notes = [_UNCHANGED if unchanged else _verdict(headline.gain(sign), established, unmeasured)]
    if unmeasured:
        notes.append(f"{unmeasured}, so seed luck was not measured and there is no interval. {_USE_OUR_SEED}")
    elif low is None:
        notes.append("One run gives no interval.")
    elif low == high:
        notes.append("Every run gave the same value, so the result is exact.")
    if failed := len(result) - len(val.result):
        notes.append(f"{failed} of the {len(result)} final runs failed, and the figures leave those out.")

    before = result if unchanged else baseline  # two means of one tree would show a gain or a loss
    before_val, before_test = _values(before)
    return Final(
        value=mean(val.result),
        low=low,
        high=high,
        runs=len(val.result),
        test=mean(test.result) if test.result else None,
        test_low=test_low,
        test_high=test_high,
        baseline=mean(before_val),
        baseline_test=mean(before_test) if before_test else None,
        established=established,
        note=" ".join(notes),
    )


def widen(effects: Mapping[int, Effect], noise: float | None, result: Sequence[Measurement]) -> dict[int, Effect]:
    """The search's estimates, allowing for final runs that vary far more than it had seen, as a speed-up's do.

    That noise came with the gains, so each edit gets the share of it that had been gained by then.
    """
    values, gains = _values(result)[0], [max(0.0, effects[edit].mean) for edit in sorted(effects)]
    if len(values) < 2 or stdev(values) <= 2 * (noise or 0.0) or not any(gains):
        return dict(effects)
    return {
        edit: Effect(mean=effects[edit].mean, sd=math.hypot(effects[edit].sd, stdev(values) * gained / sum(gains)))
        for edit, gained in zip(sorted(effects), accumulate(gains), strict=True)
    }


def _values(runs: Sequence[Measurement]) -> tuple[list[float], list[float]]:
    """On the validation split and on the test split."""
    return [run.value for run in runs if run.value is not None], [run.test for run in runs if run.test is not None]


def _splits(result: Sequence[Measurement], baseline: Sequence[Measurement]) -> tuple[_Samples, _Samples]:
    val, test = map(_Samples, _values(result), _values(baseline))
    return val, test


def _unmeasured(val: _Samples, seeding: Seeding) -> str:
    """Why fresh runs do not vary the seed, if they do not."""
    if seeding == "fixed":
        return "The script fixes its own seed"
    if seeding == "own" and val.spread == 0:
        return "The script ignores our seed and repeats one value"
    return ""


def _verdict(gain: float, established: bool, unmeasured: str) -> str:
    if established:
        return "The gain over the baseline is established."
    if gain <= 0:
        return "A gain is not established: on fresh runs the result did not beat the baseline."
    if unmeasured:
        return "The gain is not established beyond one seed."
    return "The gain is not established: these runs cannot tell it from noise."


def t_quantile(freedom: int, probability: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, probability))
