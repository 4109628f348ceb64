"""Unattended research on code: an agent edits, the evidence decides what stays.

>>> import autoresearch
>>> run = autoresearch.start("my-project", settings={"limits.iterations": 5})
>>> run.summary()["final"]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from autoresearch.agents.base import Reply as Reply
    from autoresearch.agents.base import Request as Request
    from autoresearch.errors import AutoresearchError as AutoresearchError
    from autoresearch.errors import Fault as Fault
    from autoresearch.errors import TransientFault as TransientFault
    from autoresearch.errors import UsageError as UsageError
    from autoresearch.runs.run import Run as Run
    from autoresearch.runs.run import load as load
    from autoresearch.runs.run import resume as resume
    from autoresearch.runs.run import start as start

# Loaded on first use, so that `autoresearch --help` starts at once.
_HOMES = {
    **dict.fromkeys(("Reply", "Request"), "agents.base"),
    **dict.fromkeys(("Run", "load", "resume", "start"), "runs.run"),
    **dict.fromkeys(("AutoresearchError", "Fault", "TransientFault", "UsageError"), "errors"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'autoresearch' has no attribute {name!r}")
    return getattr(import_module(f"autoresearch.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
