"""Everything that can happen in a run. One event is one line of the journal, and one whole decision."""

import time
from typing import Annotated, Any, Literal

from pydantic import Field

from autoresearch.config.schema import Config
from autoresearch.journal.records import (
    Effect,
    EvaluationSpec,
    Final,
    Measurement,
    Outcome,
    Position,
    Record,
    Rejection,
    Role,
    Snapshot,
    Source,
    Status,
)

FORMAT = 3


class Timed(Record):
    at: float = Field(default_factory=time.time)


class RunStarted(Timed):
    type: Literal["run_started"] = "run_started"
    format: int = FORMAT
    name: str
    config: Config
    file: dict[str, Any] = Field(default_factory=dict)  # the config file's own keys, to tell later what changed in it
    snapshot: Snapshot
    brief: str = ""
    digest: str = ""  # what the agent is told of the project's earlier runs
    hardware: str = ""  # of one slot, in words
    seed: int
    sandbox: str  # the mechanism, or "off"
    manual: bool = False
    group: str | None = None  # shared by the runs of one `--repeat`


class Resumed(Timed):
    """A new process took the run over. Whatever was in flight before it is lost."""

    type: Literal["resumed"] = "resumed"
    config: Config
    file: dict[str, Any] = Field(default_factory=dict)
    sandbox: str
    hardware: str = ""


class IterationStarted(Timed):
    type: Literal["iteration_started"] = "iteration_started"
    iteration: int
    source: Source
    step: int
    model: str
    effort: str | None = None
    parent: int  # the evaluation whose tree the proposal starts from
    new_strategy: bool = False
    # A manual iteration comes with its edit.
    tree: str | None = None
    explanation: str = ""
    rejection: Rejection | None = None
    reason: str = ""
    data_bytes: int = 0


class CallStarted(Timed):
    type: Literal["call_started"] = "call_started"
    call: int
    role: Role
    iteration: int
    step: int
    model: str
    effort: str | None = None
    reserved_usd: float = 0.0  # what the call is charged if it is lost
    max_cost_usd: float | None = None  # no other call may use this share of the cap


class CallFinished(Timed):
    type: Literal["call_finished"] = "call_finished"
    call: int
    ending: Literal["done", "timeout", "cut_off", "fault", "lost"]  # cut_off: by a fault, after it had made an edit
    seconds: float = 0.0  # less those that it waited for a slot
    waited_seconds: float = 0.0
    shell_seconds: float = 0.0  # for which its commands held a slot
    cost_usd: float | None = None  # None: unknown
    text: str = ""
    answered_by: str | None = None
    tools: dict[str, int] = Field(default_factory=dict)
    input_tokens: int | None = None
    output_tokens: int | None = None
    # The paid edit is in the same event as its cost, so that no crash can part them.
    tree: str | None = None
    rejection: Rejection | None = None
    reason: str = ""
    data_bytes: int = 0  # if the edit embeds a large block of data
    notes: str | None = None  # the tree of the agent's notes, if the call changed them


class Rebased(Timed):
    """The best changed under a proposal. With no tree the two conflict, and the proposal is made again."""

    type: Literal["rebased"] = "rebased"
    iteration: int
    parent: int
    tree: str | None


class EvaluationStarted(EvaluationSpec, Timed):
    type: Literal["evaluation_started"] = "evaluation_started"
    evaluation: int
    iteration: int | None = None
    edits: tuple[int, ...] = ()  # the iterations whose edits are in the tree
    parent: int | None = None  # the evaluation whose tree it was built from
    switched: tuple[int, ...] = ()  # older edits turned on or off for this evaluation; in a retest, the one under test
    pair: int | None = None  # for two runs that are compared with each other: the number of the first
    call: int | None = None  # that asked for a trial
    slot: int


class EvaluationFinished(Timed):
    type: Literal["evaluation_finished"] = "evaluation_finished"
    evaluation: int
    result: Measurement | None  # None: a fault took it, and it will be run again
    cost_usd: float = 0.0


class Judged(Timed):
    type: Literal["judged"] = "judged"
    iteration: int
    outcome: Outcome
    value: float | None = None
    reason: str = ""
    streak: int
    gain: float = 0.0  # the score that a keep was believed to add
    effect: Effect | None = None
    noise: float | None = None
    position: Position  # of the ladder, afterwards
    move: str | None = None  # why the ladder moved, if it did
    analyses: tuple[Role, ...] = ()  # the read-only calls that this outcome asks for


class BestChanged(Timed):
    type: Literal["best_changed"] = "best_changed"
    evaluation: int
    restored: tuple[int, ...] = ()  # discarded edits that are back
    dropped: tuple[int, ...] = ()  # kept edits that are gone
    reason: str = ""  # in plain words, where this is a change of mind


class InputsChecked(Timed):
    """Digests of what evaluations read from outside the trees: at first of every path, later of those that changed."""

    type: Literal["inputs_checked"] = "inputs_checked"
    digests: dict[str, str]


class Steered(Timed):
    type: Literal["steered"] = "steered"
    id: str
    text: str


class Noticed(Timed):
    """Something for the user to know, such as a wait for the provider."""

    type: Literal["noticed"] = "noticed"
    text: str


class SearchEnded(Timed):
    type: Literal["search_ended"] = "search_ended"
    reason: str


class RunEnded(Timed):
    type: Literal["run_ended"] = "run_ended"
    status: Status
    reason: str
    final: Final | None = None
    noise: float | None = None
    effects: dict[int, Effect] = Field(default_factory=dict)  # the last word on each edit


Event = Annotated[
    RunStarted
    | Resumed
    | IterationStarted
    | CallStarted
    | CallFinished
    | Rebased
    | EvaluationStarted
    | EvaluationFinished
    | Judged
    | BestChanged
    | InputsChecked
    | Steered
    | Noticed
    | SearchEnded
    | RunEnded,
    Field(discriminator="type"),
]


class Progress(Record):
    """A sign of life from a running evaluation. It is shown, and not journaled."""

    evaluation: int
    stage: Literal["build", "checks", "run", "score"]
    seconds: float = 0.0  # since the stage began
    value: float | None = None  # the curve's latest point
