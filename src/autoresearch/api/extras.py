"""Features whose libraries are installed only on request."""

from importlib.util import find_spec

from autoresearch.model.errors import UsageError


def require_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise UsageError(f'This needs the "{extra}" extra. In your clone of autoresearch: pip install ".[{extra}]"')
