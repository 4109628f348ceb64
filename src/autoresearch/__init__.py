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
    from autoresearch.api.runs import Run as Run
    from autoresearch.api.runs import load as load
    from autoresearch.api.runs import resume as resume
    from autoresearch.api.runs import start as start
    from autoresearch.model.errors import AutoresearchError as AutoresearchError
    from autoresearch.model.errors import Fault as Fault
    from autoresearch.model.errors import TransientFault as TransientFault
    from autoresearch.model.errors import UsageError as UsageError

# Loaded on first use, so that `autoresearch --help` starts at once.
_HOMES = {
    **dict.fromkeys(("Reply", "Request"), "agents.base"),
    **dict.fromkeys(("Run", "load", "resume", "start"), "api.runs"),
    **dict.fromkeys(("AutoresearchError", "Fault", "TransientFault", "UsageError"), "model.errors"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'autoresearch' has no attribute {name!r}")
    return getattr(import_module(f"autoresearch.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
