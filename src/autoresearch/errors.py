"""What can go wrong, other than a bad edit (a result) or a bug of ours (a traceback)."""

from importlib.util import find_spec


class AutoresearchError(Exception):
    """The run cannot go on. The message is for the user and names the fix."""

    exit_status = 1


class UsageError(AutoresearchError):
    """A mistake in the call or the config."""

    exit_status = 2


class CannotConfine(UsageError):
    """No sandbox works on this system."""


class Fault(AutoresearchError):
    """A provider or a machine failed. This is not an edit's outcome: it uses no iteration and moves no ladder."""

    def __init__(self, message: str, *, cost_usd: float | None = 0.0) -> None:
        super().__init__(message)
        self.cost_usd = cost_usd


class TransientFault(Fault):
    """A fault that may pass with time. `retry_after` is in seconds, where the other side named a time."""

    def __init__(self, message: str, *, cost_usd: float | None = 0.0, retry_after: float | None = None) -> None:
        super().__init__(message, cost_usd=cost_usd)
        self.retry_after = retry_after


def require_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise UsageError(f'This needs the "{extra}" extra. In your clone of autoresearch: pip install ".[{extra}]"')
