"""The settings of the published runs."""

from typing import Any

_PLAIN_LOOP = {
    "agent.timeout": None,
    "agent.web": False,
    "agent.shell": False,
    "agent.trial": False,
    "ladder.patience": 3,
    "search.keep": "greedy",
    "search.structured": False,
    "search.backtrack": False,
    "search.postmortem": False,
    "search.repairs": 0,
    "search.tune": False,
    "search.overlap": False,
    "search.prune": False,
    "search.remember": False,
    "search.jobs": 1,
    "search.final_runs": 0,
}
_THREE = ["haiku/high", "sonnet/high", "opus/high"]
_FOUR = [*_THREE, "opus/max"]
_TEN = [
    *(f"{model}/{effort}" for model in ("haiku", "sonnet", "opus") for effort in ("low", "medium", "high")),
    "opus/max",
]


def _ladder(policy: str, rungs: list[str]) -> dict[str, Any]:
    return _PLAIN_LOOP | {"ladder.policy": policy, "ladder.rungs": rungs}


_RATCHET = _ladder("ratchet", _THREE) | {"agent.timeout": "none"}
_REFLECTIVE = _RATCHET | {"search.structured": True, "search.backtrack": True, "search.postmortem": True}

PRESETS = {
    "fixed-opus": _ladder("fixed", ["opus/high"]),
    "reset-10": _ladder("reset", _TEN),
    "bidirectional": _ladder("bidirectional", _FOUR) | {"agent.timeout": 300},
    "reset-4": _ladder("reset", _FOUR),
    "ratchet": _RATCHET,
    "reflective": _REFLECTIVE,
    "reflective-web": _REFLECTIVE | {"agent.web": True},
}
