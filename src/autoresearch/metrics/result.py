"""From what a stage reported to an evaluation's figures: in the baseline's units, for the baseline's benchmarks."""

from statistics import geometric_mean

from autoresearch.config.schema import Bound, Task
from autoresearch.journal.records import Measurement
from autoresearch.metrics.values import MetricValues, NoValue
from autoresearch.project.paths import listed
from autoresearch.units import completed, convert, parse_unit, quantity, unit_in_name


class Figures:
    """`baseline` is None while the baseline itself is being measured."""

    def __init__(self, task: Task, values: MetricValues, baseline: Measurement | None) -> None:
        self._task, self._values, self._baseline = task, values, baseline
        self.tracked: dict[str, dict[str, float]] = {}
        self.units = {name: value.unit for name, value in values.others.items() if value.unit}

    def metric(self) -> float:
        """With a wildcard, the geometric mean of its matches."""
        name = self._task.metric
        found = self._find(name)
        if "*" in name:
            self.tracked[name] = found
            value, unit = self._mean(name, found)
        else:
            ((printed, value),) = found.items()
            unit = self.units.pop(printed, "")
        self.units |= {name: unit} if unit else {}
        return value

    def breach(self) -> str | None:
        """Why `task.require` is not met. Bounds that are relative to the baseline take more than one run to judge."""
        for text, bound in zip(self._task.require, self._task.bounds, strict=True):
            try:
                self.tracked[bound.metric] = found = self._find(bound.metric)
                for name, value in found.items() if not bound.is_relative else ():
                    if not bound.holds(self._in_unit_of(bound, name, value)):
                        shown = quantity(value, self.units.get(name, ""), 12)
                        return f"task.require asks for {text}, and {name} is {shown}"
            except NoValue as problem:
                return f"task.require asks for {text}, and {problem}"
        return None

    def track_preferences(self) -> None:
        self.tracked |= {each.metric: self._find(each.metric) for each in self._task.preferences}

    def _find(self, wanted: str) -> dict[str, float]:
        baseline = self._baseline
        values = self._values.find(wanted, thorough=not baseline)
        known = list(baseline.tracked.get(wanted, ())) if baseline else []
        if "*" in wanted and known:  # a new benchmark would move the mean as surely as a missing one
            if missing := [name for name in known if name not in values]:
                raise NoValue(f"the baseline had {listed(missing)}, and this run does not")
            values = {name: values[name] for name in known}
        found = {}
        for name, value in values.items():
            first = name if "*" in wanted else wanted if wanted == self._task.metric else next(iter(known), name)
            unit = baseline.units.get(first, "") if baseline and baseline.units is not None else value.unit
            named = unit_in_name(name)
            if (number := convert(value.number, value.unit or named, unit or named)) is None:
                units = [f"in {each}" if each else "with no unit" for each in (value.unit, unit)]
                raise NoValue(f"{name} is printed {units[0]}, and the baseline printed it {units[1]}")
            found[name] = number
            self.units |= {name: unit} if unit else {}
        return found

    def _mean(self, name: str, found: dict[str, float]) -> tuple[float, str]:
        units = {each: parse_unit(self.units.get(each, "")) for each in found}
        if len(bases := {unit.base for unit in units.values()}) > 1:
            raise NoValue(
                f"{name} matches values in {' and '.join(sorted(each or 'no unit' for each in bases))}; narrow it"
            )
        if wrong := [each for each, value in found.items() if value <= 0]:
            raise NoValue(f"a geometric mean needs values above zero, and {wrong[0]} is {found[wrong[0]]:g}")
        if len({self.units.get(each, "") for each in found}) == 1:
            mean, unit = geometric_mean(found.values()), self.units.get(next(iter(found)), "")
        else:
            mean, unit = geometric_mean(value * units[each].scale for each, value in found.items()), bases.pop()
        return float(f"{mean:.14g}"), unit

    def _in_unit_of(self, bound: Bound, name: str, value: float) -> float:
        unit = self.units.get(name) or unit_in_name(name)
        if bound.unit and (converted := convert(value, unit, completed(bound.unit, unit))) is None:
            raise NoValue(f"{name} is {f'in {unit}' if unit else 'printed with no unit'}, so the two do not compare")
        return converted if bound.unit and converted is not None else value
