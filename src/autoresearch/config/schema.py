"""The sections of autoresearch.toml."""

import math
import operator
import re
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    model_validator,
)

from autoresearch.text import parse_duration
from autoresearch.units import completed, parse_unit

Backend = Literal["claude", "api", "command", "tuner", "custom"]  # custom: an agent given through the Python API
Effort = Literal["low", "medium", "high", "max"]
Goal = Literal["maximize", "minimize"]
LadderPolicy = Literal["fixed", "reset", "bidirectional", "ratchet", "progress"]

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq, "<": operator.lt, ">": operator.gt}
_SPEED = re.compile(
    r"\b((run|wall)?time|wall|sec(ond)?s?|[num]s|latency|elapsed|duration"
    r"|speed(up)?|throughput|ops|hz|thrpt|[fqr]ps|[gt]?flops)\b|/s\b"
)


MEASURED = ("@wall", "@cpu", "@memory")  # by the harness itself


class Bound(NamedTuple):
    """One entry of `task.require`."""

    metric: str
    comparison: str
    limit: float
    unit: str  # "x" for times the baseline's value

    @classmethod
    def parse(cls, text: str) -> Self:
        number, unit = r"[-+]?[\d_]*\.?\d+(?:[eE][-+]?\d+)?", r"(?:[^\W\d_]|[%/])*"
        match = re.fullmatch(rf"\s*([^<>]+?)\s*(<=|>=|==|<|>)\s*({number})\s*({unit})\s*", text)
        if not match or (match[2], match[4]) == ("==", "x"):
            raise ValueError(f'"{text}" is not a bound; write one like "@memory <= 2GB", or "latency <= 1.05x"')
        if match[1] in MEASURED and match[4] not in ("", "x"):
            base, example = ("B", "2GB") if match[1] == "@memory" else ("s", "90s or 1.5min")
            if parse_unit(completed(match[4], base)).base != base:
                raise ValueError(f'"{match[4]}" is no unit of {match[1]}; write one like {example}')
        return cls(_name(match[1]), match[2], float(match[3]), match[4])

    @property
    def is_relative(self) -> bool:
        return self.unit == "x"

    def holds(self, value: float) -> bool:
        return bool(_COMPARISONS[self.comparison](value, self.limit))


class Preference(NamedTuple):
    """One entry of `task.prefer`."""

    metric: str
    sign: int

    @classmethod
    def parse(cls, text: str) -> Self:
        goal, _, metric = text.strip().partition(" ")
        if goal not in get_args(Goal) or not metric:
            raise ValueError(f'"{text}" is not a preference; write one like "minimize @wall"')
        return cls(_name(metric.strip()), 1 if goal == "maximize" else -1)


def _name(text: str) -> str:
    if text.startswith("@") and text not in MEASURED:
        raise ValueError(f"the harness measures {', '.join(MEASURED)}, and not {text}")
    return text


def _parsed_by(parse: Callable[[str], object]) -> AfterValidator:
    return AfterValidator(lambda text: parse(text) and text)


def _pattern(text: str) -> str:
    try:
        groups = re.compile(text).groups
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    if not groups:
        raise ValueError("it needs a group, in parentheses, around the number")
    return text


def _seconds(value: Any) -> Any:
    return parse_duration(value) if isinstance(value, str) else value


def _word_as(word: str, meaning: float | None) -> BeforeValidator:
    return BeforeValidator(lambda value: meaning if isinstance(value, str) and value.lower() == word else value)


Text = Annotated[str, Field(min_length=1)]
_OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Texts = Annotated[tuple[Text, ...], _OneOrMany]
Count = Annotated[int, Field(ge=0, strict=True)]
Positive = Annotated[int, Field(ge=1, strict=True)]
Number = Annotated[float, Field(allow_inf_nan=False, strict=True)]
Dollars = Annotated[Number, Field(ge=0)]
Duration = Annotated[Number, Field(gt=0), BeforeValidator(_seconds)]
# Seconds, and infinite for "none".
Timeout = Annotated[
    float,
    Field(gt=0, strict=True),
    BeforeValidator(_seconds),
    _word_as("none", math.inf),
    PlainSerializer(lambda seconds: "none" if math.isinf(seconds) else seconds),
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Task(Section):
    run: Text
    edit: Annotated[Texts, Field(min_length=1)]
    metric: Annotated[Text, AfterValidator(_name)]
    goal: Goal
    budget: Duration = 300.0
    timeout: Timeout | None = None
    setup: Text | None = None
    build: Text | None = None
    checks: Text | None = None
    score: Text | None = None
    holdout: bool = False
    hidden: Texts = ()
    require: Annotated[tuple[Annotated[str, _parsed_by(Bound.parse)], ...], _OneOrMany] = ()
    prefer: Annotated[tuple[Annotated[str, _parsed_by(Preference.parse)], ...], _OneOrMany] = ()
    curve: Text | None = None
    cache: Texts = ()
    outputs: Texts = ()
    gpus: Count | None = None
    metric_file: Text | None = None
    metric_pattern: Annotated[str, AfterValidator(_pattern)] | None = None
    brief: Text = "program.md"

    @model_validator(mode="after")
    def _holdout_has_a_scorer(self) -> Self:
        if self.holdout and not self.score:
            raise ValueError("holdout = true needs a `score` command that can score the test split")
        return self

    @model_validator(mode="after")
    def _measured_metric_has_no_other_source(self) -> Self:
        if self.metric in MEASURED and (self.holdout or self.metric_pattern):
            raise ValueError(f"the harness measures {self.metric}, so it has no test split and no metric_pattern")
        return self

    @property
    def bounds(self) -> list[Bound]:
        return [*map(Bound.parse, self.require)]

    @property
    def preferences(self) -> list[Preference]:
        return [*map(Preference.parse, self.prefer)]

    @property
    def tracked_names(self) -> list[str]:
        """The metric, and what `require` and `prefer` name."""
        return [self.metric, *(each.metric for each in self.bounds), *(each.metric for each in self.preferences)]

    @property
    def is_self_reported(self) -> bool:
        """Whether the edited code prints its own metric."""
        return not self.score and self.metric not in MEASURED

    @property
    def sign(self) -> int:
        """A value times this is a score: higher is better."""
        return 1 if self.goal == "maximize" else -1

    @property
    def is_speed(self) -> bool:
        """Whether the metric's name speaks of a time or a rate."""
        return self.metric == "@cpu" or bool(_SPEED.search(re.sub(r"[^a-z/]+", " ", self.metric.lower())))

    @property
    def by_ratio(self) -> bool:
        """Whether positive values are compared as ratios, as suits times, rates, sizes and losses."""
        return self.goal == "minimize" or self.is_speed or "*" in self.metric


class Price(Section):
    """US dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None


class AgentSettings(Section):
    backend: Backend = "claude"
    command: Text | None = None
    timeout: Timeout | None = None
    web: bool = False
    shell: bool = True
    trial: bool = True
    base_url: Text | None = None
    api_key_env: Text | None = None
    price: Price | None = None


def rung_label(model: str, effort: str | None) -> str:
    return f"{model}/{effort}" if effort else model


class Rung(AgentSettings):
    model: Text = "default"
    effort: Effort | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if "," in value:
            raise ValueError(f'"{value}" is not one rung; write a list, such as ["haiku/high", "opus/high"]')
        model, _, effort = value.rpartition("/")  # a model's own name may hold slashes
        return {"model": model, "effort": effort} if model and effort in get_args(Effort) else {"model": value}

    @property
    def label(self) -> str:
        return rung_label(self.model, self.effort)

    @property
    def uses_model(self) -> bool:
        return self.backend != "tuner"

    @property
    def has_tools(self) -> bool:
        """Whether the model works through our own tools."""
        return self.backend in ("claude", "api")

    @property
    def seconds(self) -> float:
        """How long one call may take; infinite for no limit."""
        return self.timeout or (1200.0 if self.effort == "max" else 600.0)


TUNER = Rung(backend="tuner", model="tuner")
# Only the keys that a rung really sets are stored, so that it goes on inheriting the others from [agent].
_OwnKeys = PlainSerializer(lambda rung: rung.model_dump(mode="json", exclude_unset=True))


class Ladder(Section):
    policy: LadderPolicy = "progress"
    patience: Positive = 3
    rungs: Annotated[tuple[Annotated[Rung, _OwnKeys], ...], Field(min_length=1), _OneOrMany] = tuple(
        Rung(model=model, effort="high") for model in ("haiku", "sonnet", "opus")
    )


class Search(Section):
    keep: Literal["evidence", "greedy"] = "evidence"
    structured: bool = True
    backtrack: bool = False
    postmortem: bool = True
    repairs: Count = 1
    tune: bool = True
    overlap: bool = True
    prune: bool = True
    remember: bool = True
    jobs: Positive = 1
    final_runs: Annotated[Count | None, _word_as("auto", None)] = None
    cluster: Text | None = None
    seed: Count | None = None

    @property
    def least_final_runs(self) -> int:
        return 3 if self.final_runs is None else self.final_runs

    @property
    def reserved_final_runs(self) -> int:
        """Evaluations that the limits leave room for. By default, that includes a last combination or one more pair."""
        return 2 * self.least_final_runs + 2 * (self.final_runs is None)


class Limits(Section):
    iterations: Annotated[Count | None, _word_as("none", None)] = 20
    cost: Annotated[Dollars | None, _word_as("none", None)] = 10.0
    time: Annotated[Duration | None, _word_as("none", None)] = None
    evaluations: Annotated[Positive | None, _word_as("none", None)] = None
    target: Annotated[Number | None, _word_as("none", None)] = None


class SandboxSettings(Section):
    enabled: bool = True
    mechanism: Literal["auto", "bubblewrap", "nono"] = "auto"
    network: bool = False
    read: Texts = ()
    write: Texts = ()
    env: Texts = ()


class Notify(Section):
    command: Text | None = None
    mlflow: Text | None = None


class Config(Section):
    task: Task
    agent: AgentSettings = Field(default_factory=AgentSettings)
    ladder: Ladder = Field(default_factory=Ladder)
    search: Search = Field(default_factory=Search)
    limits: Limits = Field(default_factory=Limits)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    notify: Notify = Field(default_factory=Notify)

    @cached_property
    def rungs(self) -> tuple[Rung, ...]:
        """The ladder with [agent] filled in. The tuner has no model, so a ladder of tuners is one rung."""
        rungs = []
        for rung in self.ladder.rungs:
            inherited = {key: value for key, value in self.agent if key not in rung.model_fields_set}
            rung = rung.model_copy(update=inherited)
            rungs.append(rung if rung.uses_model else TUNER)
        return (TUNER,) if set(rungs) == {TUNER} else tuple(rungs)
