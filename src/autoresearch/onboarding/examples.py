"""The bundled examples, and laying one out as a project of the user's."""

import os
import re
import shlex
import sys
import sysconfig
from pathlib import Path

from autoresearch.config.settings import CONFIG
from autoresearch.errors import UsageError
from autoresearch.onboarding.draft import toml_value, write_new

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


def example_names() -> list[str]:
    return sorted(config.parent.name for config in EXAMPLES.glob(f"*/{CONFIG}"))


def lay_out(name: str, folder: Path) -> list[Path]:
    """Copy an example into a folder, and return the files written."""
    if name not in example_names():
        raise UsageError(f'There is no example "{name}". Choose one of: {", ".join(example_names())}.')
    source = EXAMPLES / name
    files = {
        path.relative_to(source).as_posix(): path.read_bytes()
        for path in sorted(source.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    files[CONFIG] = _for_this_installation(files[CONFIG].decode()).encode()
    ignore = files.pop("gitignore")  # under its real name it would keep the example's own files out of the wheel
    if not os.path.lexists(folder / ".gitignore"):
        files[".gitignore"] = ignore
    return write_new(folder, files)


def _for_this_installation(config: str) -> str:
    """Name our own interpreter, which has the examples' dependencies whatever is on PATH, and our own folders."""
    meanings = {
        "python": shlex.quote(sys.executable),
        "{examples}": str(EXAMPLES),
        "{site_packages}": sysconfig.get_path("purelib"),
    }
    return re.sub(r'"(python|\{\w+\})([ /][^"]*)"', lambda match: toml_value(meanings[match[1]] + match[2]), config)
