"""The tables of three published runs on Fashion-MNIST (runs 7, 9 and 13 of another author's series), by iteration."""

from typing import NamedTuple


class Row(NamedTuple):
    step: int
    model: str
    effort: str
    outcome: str
    value: float | None
    streak: int | None  # None where it was not published


BASELINE = 0.822  # published only as about 82%

TRACES: dict[str, list[Row]] = {
    "run07": [
        Row(0, "haiku", "high", "keep", 0.8419, None),
        Row(0, "haiku", "high", "keep", 0.8877, None),
        Row(0, "haiku", "high", "discard", 0.8860, None),
        Row(1, "sonnet", "high", "keep", 0.8919, None),
        Row(0, "haiku", "high", "discard", 0.8918, None),
        Row(1, "sonnet", "high", "keep", 0.9188, None),
        Row(0, "haiku", "high", "discard", 0.9031, None),
        Row(1, "sonnet", "high", "discard", 0.9158, None),
        Row(2, "opus", "high", "keep", 0.9282, None),
        Row(1, "sonnet", "high", "discard", 0.9067, None),
        Row(2, "opus", "high", "discard", 0.9281, None),
        Row(3, "opus", "max", "discard", 0.9256, None),
        Row(3, "opus", "max", "discard", 0.9219, None),
        Row(3, "opus", "max", "discard", 0.9265, None),
        Row(3, "opus", "max", "agent_timeout", None, None),
        Row(3, "opus", "max", "discard", 0.9280, None),
        Row(3, "opus", "max", "agent_timeout", None, None),
        Row(3, "opus", "max", "discard", 0.9220, None),
        Row(3, "opus", "max", "discard", 0.9201, None),
        Row(3, "opus", "max", "agent_timeout", None, None),
    ],
    "run09": [
        Row(0, "haiku", "high", "keep", 0.8929, 0),
        Row(0, "haiku", "high", "discard", 0.8852, 1),
        Row(0, "haiku", "high", "discard", 0.8875, 2),
        Row(0, "haiku", "high", "discard", 0.8534, 3),
        Row(1, "sonnet", "high", "keep", 0.9145, 0),
        Row(1, "sonnet", "high", "keep", 0.9191, 0),
        Row(1, "sonnet", "high", "keep", 0.9253, 0),
        Row(1, "sonnet", "high", "keep", 0.9256, 0),
        Row(1, "sonnet", "high", "discard", 0.9240, 1),
        Row(1, "sonnet", "high", "keep", 0.9323, 0),
        Row(1, "sonnet", "high", "discard", 0.9244, 1),
        Row(1, "sonnet", "high", "discard", 0.9286, 2),
        Row(1, "sonnet", "high", "discard", 0.9267, 3),
        Row(2, "opus", "high", "discard", 0.9312, 1),
        Row(2, "opus", "high", "keep", 0.9331, 0),
        Row(2, "opus", "high", "discard", 0.9296, 1),
        Row(2, "opus", "high", "keep", 0.9357, 0),
        Row(2, "opus", "high", "keep", 0.9368, 0),
        Row(2, "opus", "high", "discard", 0.9350, 1),
        Row(2, "opus", "high", "keep", 0.9379, 0),
    ],
    "run13": [
        Row(0, "haiku", "high", "keep", 0.8828, 0),
        Row(0, "haiku", "high", "keep", 0.8871, 0),
        Row(0, "haiku", "high", "discard", 0.8752, 1),
        Row(0, "haiku", "high", "keep", 0.8904, 0),
        Row(0, "haiku", "high", "discard", 0.8897, 1),
        Row(0, "haiku", "high", "keep", 0.8941, 0),
        Row(0, "haiku", "high", "keep", 0.8942, 0),
        Row(0, "haiku", "high", "discard", 0.8843, 1),
        Row(0, "haiku", "high", "keep", 0.8952, 0),
        Row(0, "haiku", "high", "keep", 0.8962, 0),
        Row(0, "haiku", "high", "discard", 0.8943, 1),
        Row(0, "haiku", "high", "keep", 0.8979, 0),
        Row(0, "haiku", "high", "keep", 0.9038, 0),
        Row(0, "haiku", "high", "discard", 0.8988, 1),
        Row(0, "haiku", "high", "keep", 0.9064, 0),
        Row(0, "haiku", "high", "discard", 0.9053, 1),
        Row(0, "haiku", "high", "keep", 0.9065, 0),
        Row(0, "haiku", "high", "discard", 0.9003, 1),
        Row(0, "haiku", "high", "discard", 0.9044, 2),
        Row(0, "haiku", "high", "keep", 0.9154, 0),
    ],
}
