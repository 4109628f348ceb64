"""What a run came to, whether to believe it, and what to type next. Every view opens with this."""

from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from autoresearch.journal.records import Final
from autoresearch.journal.state import RunState
from autoresearch.reports.side_values import preferred_gains, worse_benchmarks
from autoresearch.text import count, estimate, format_duration, number, numbers, one_line, sentence, spend
from autoresearch.units import estimated_quantity, parse_unit, signed_quantity

Verdict = Literal["established", "not established", "search value", "no change", "no result"]


class ImportedRun(RunState):
    """A run known only from a results.tsv: it has no costs, times, trees or logs."""


class Step(NamedTuple):
    command: str
    purpose: str


@dataclass(frozen=True)
class Headline:
    """Ready to show: every figure is text."""

    verdict: Verdict
    metric: str
    baseline: str = ""
    result: str = ""
    interval: str = ""
    change: str = ""
    basis: str = ""  # how the result was measured
    gain: str = ""  # with its own interval
    flaw: str = ""
    preferred: str = ""  # gains in the values that `prefer` names

    def __str__(self) -> str:
        if self.verdict == "no result":
            return f"{self.metric}: nothing measured"
        interval = f" (95% interval {self.interval})" if self.interval else ""
        if self.verdict == "no change":
            return f"{self.metric}: {self.result}{interval}, still the baseline"
        doubt = "" if self.verdict == "established" else f", {self.verdict}"
        flaw = (f": {self.flaw}" if self.flaw else "") + (f"; {self.preferred}" if self.preferred else "")
        return (
            f"{self.metric}: {self.baseline} -> {self.result}{f', {self.gain}' if self.gain else interval}{doubt}{flaw}"
        )


def headline(state: RunState) -> Headline:
    metric, final = one_line(state.config.task.metric), state.final
    if not state.baseline or not state.best or state.baseline.value is None or state.best.value is None:
        return Headline("no result", metric)
    verdict: Verdict = "search value"
    before, after, low, high, basis = state.baseline.value, state.best.value, None, None, "the best of the search"
    if final:
        verdict = "established" if final.established else "not established"
        before, after, low, high = final.baseline, final.value, final.low, final.high
        basis = "one fresh run" if final.runs == 1 else f"the mean of {final.runs} fresh runs"
    if final and final.test is not None:
        before_test = final.baseline_test if state.changed else final.test
        if before_test is not None:  # a test score is never set against a validation score
            metric, basis = f"{metric} (test split)", f"{basis}, on data that the search never saw"
            before, after, low, high = before_test, final.test, final.test_low, final.test_high
    unit = state.unit
    result, interval = estimated_quantity(after, low, high, unit)
    if not state.changed:
        return Headline("no change", metric, result, result, interval, basis=basis if final else "the baseline")
    baseline = estimate(before, low, high)[0]
    if unit:  # each in the unit that fits it, so the result's interval says nothing of the baseline's digits
        digits = 3 if abs(after - before) > 0.05 * abs(before) else 5
        baseline, result = state.show(before, digits), state.show(after, digits)
    gain, flaw = (_gain(state, final), final.flaw) if final else ("", "every final run failed" * bool(_failed(state)))
    change, preferred = _change(before, after, unit), "; ".join(preferred_gains(state))
    return Headline(verdict, metric, baseline, result, interval, change, basis, gain, flaw, preferred)


def _gain(state: RunState, final: Final) -> str:
    if not (gain := final.gain):
        return ""
    size, interval = estimated_quantity(gain.value, gain.low, gain.high, state.unit)
    words = f"gain {size} ({f'95% interval {interval}' if interval else 'exact'})"
    is_speed = state.config.task.is_speed or "s" in parse_unit(state.unit).base.split("/")
    if (ratio := final.ratio) and (is_speed or ratio.value >= 1.1):
        factor, interval = estimate(ratio.value, ratio.low, ratio.high)
        words += f", {factor if interval else number(ratio.value, 3)} times "
        words += ("as fast" if is_speed else "lower" if state.config.task.sign < 0 else "higher") + (
            f" ({interval})" if interval else ""
        )
    return words


def _change(before: float, after: float, unit: str) -> str:
    change = signed_quantity(after - before, unit)
    if before <= 0 or after <= 0:
        return change
    if (ratio := max(after / before, before / after)) >= 2:
        return f"{change}, {number(ratio, 3)} times {'higher' if after > before else 'lower'}"
    return f"{change}, {after / before - 1:+.1%}"


def best_iteration(state: RunState) -> int | None:
    """Where the best tree ran; for a combination of known edits, the newest of them."""
    if not state.best:
        return None
    start = state.best.start
    return max(start.edits, default=None) if start.iteration is None else start.iteration


def kept(state: RunState) -> int:
    return sum(each.verdict.outcome == "keep" for each in state.judged if each.verdict)


def cost(state: RunState) -> str:
    return spend(state.cost_usd, state.cost_unknown)


def standing(state: RunState) -> str:
    """Such as "finished: reached the limit of 20 iterations"."""
    if isinstance(state, ImportedRun):
        return "read from a table of results"
    if state.awaits_edits:
        return "open for your edits"
    return f"{state.status}: {one_line(state.reason, 400)}" if state.reason else state.status


def effort(state: RunState) -> str:
    parts = [f"{count(len(state.judged), 'iteration')} ({kept(state):,} kept)"]
    if not isinstance(state, ImportedRun):
        parts += [count(state.spent_evaluations, "evaluation"), f"cost {cost(state)}", format_duration(state.seconds)]
    return ", ".join(parts)


def evidence(state: RunState) -> list[str]:
    """How the headline was measured."""
    final, lines = state.final, []
    if final and state.best:
        if final.note and not _in_doubt(state, final):
            lines.append(sentence(final.note))
        found = headline(state)
        interval = f" (95% interval {found.interval})" if found.gain and found.interval else ""
        turns = " The baseline ran as often, in turns with it." if final.gain else ""
        lines.append(f"The result{interval} is {found.basis}.{turns}")
        finals = (each.start for each in reversed(state.measured) if each.start.purpose == "final")
        if any(start.reseed != "none" for start in islice(finals, 1)):
            lines.append("In those runs, any seeds that the code fixes were varied, in both trees alike.")
        value, interval = estimated_quantity(final.value, final.low, final.high, state.unit)
        if final.test is not None and final.baseline_test is None and state.changed:
            lines.append(f"On the test split it scored {state.show(final.test)}; the baseline has no test score.")
        elif final.test is not None and state.changed:
            baseline = estimated_quantity(final.baseline, final.low, final.high, state.unit)[0]
            lines.append(f"On validation: {baseline} -> {value}" + (f" ({interval})." if interval else "."))
        if state.changed:
            lines.append(f"In the search the same code scored {state.show(state.best.value)}.")
    if state.noise:
        lines.append(f"The search put the noise of one evaluation at {state.show(state.noise, 2)} (sd).")
    return lines


def _in_doubt(state: RunState, final: Final) -> bool:
    return (state.changed and not final.established) or final.runs < state.config.search.least_final_runs


def cautions(state: RunState) -> list[str]:
    """Every reason to doubt the headline."""
    final, lines = state.final, [one_line(each.text, 1000) for each in state.notices if isinstance(state, ImportedRun)]
    if state.changed and not final:
        lines.append("The best value is a search value, not measured afresh, so it is likely flattering.")
    if (
        state.status == "finished"
        and not final
        and state.config.search.least_final_runs
        and not isinstance(state, ImportedRun)
    ):
        lines.append(_why_unmeasured(state))
    if final and final.note and _in_doubt(state, final):
        lines.append(sentence(final.note))
    if worse := worse_benchmarks(state):
        lines.append(
            f"The mean hides a loss in {one_line(', '.join(worse), 400)}. task.require can bound each benchmark."
        )
    if state.changed_inputs:
        lines.append(f"These inputs changed during the run: {one_line(', '.join(state.changed_inputs), 400)}.")
    if final and state.changed and (shared := state.config.sandbox.write):
        lines.append(f"What one evaluation wrote in {one_line(', '.join(shared), 400)}, a final run could read.")
    if embedding := [
        edit for edit in (state.best.start.edits if state.best else ()) if state.iterations[edit].data_bytes
    ]:
        lines.append(
            f"The result embeds a large block of data (iteration{'s' * (len(embedding) > 1)} {numbers(embedding)}), "
            "which may have been computed off the budget. Read the diff."
        )
    if state.sandbox == "off":
        lines.append("The sandbox was off, so an edit could read hidden files and change the scorer.")
    if state.baseline and state.config.task.is_self_reported and not isinstance(state, ImportedRun):
        lines.append("There is no task.score command, so the edited code printed its own metric. Read the diff.")
    return lines


def _failed(state: RunState) -> str:
    """Why the result's final runs failed, in a finished run where they all did."""
    runs = [each for each in state.measured if each.start.purpose == "final" and each.start.tree == state.best_tree]
    failed = state.status == "finished" and all(each.value is None for each in runs)
    return runs[-1].result.reason or "no reason was given" if failed and runs and runs[-1].result else ""


def _why_unmeasured(state: RunState) -> str:
    if reason := _failed(state):
        return f"Every final run failed. {sentence(reason)}"
    baselines = [each.result for each in state.measured if each.start.purpose == "final_baseline" and each.result]
    if baselines and baselines[-1].failure:
        return f"The baseline now fails, so there is nothing to compare with. {sentence(baselines[-1].reason)}"
    return "No time or money was left for the final runs. To get them, raise that limit and resume with --iterations 0."


def next_steps(state: RunState) -> list[Step]:
    if isinstance(state, ImportedRun):
        return []
    apply = [Step(f"autoresearch apply {state.name}", "put the result in your folder")] if state.changed else []
    if state.awaits_edits:
        return [
            Step('autoresearch try -m "your idea"', "judge the edit now in your folder"),
            Step("autoresearch stop", "end with the final measurement"),
        ]
    if state.status == "running":
        return [Step("autoresearch stop", "end after the work in flight")]
    if state.measured and not state.baseline:
        return [Step("autoresearch run", "start again once the baseline works")]
    if state.status != "finished" and (state.ladder or state.status != "stopped"):
        return [Step(f"autoresearch resume {state.name}", "go on from here"), *apply]
    return apply or [Step("autoresearch run", "try again, with higher limits or a sharper program.md")]
