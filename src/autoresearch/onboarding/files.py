"""Reading the user's folder, and writing into it without ever replacing a file."""

import os
from collections.abc import Mapping
from pathlib import Path

import tomli_w

from autoresearch.model.errors import UsageError


def read(path: Path) -> str:
    """A file's text, to look for clues in; empty if there is no such file."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def toml_value(value: str | int | list[str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(toml_value, value))}]"
    return tomli_w.dumps({"key": value}).removeprefix("key = ").removesuffix("\n")


def refuse_to_replace(folder: Path, *names: str) -> None:
    if taken := ", ".join(str(folder / name) for name in names if os.path.lexists(folder / name)):
        raise UsageError(f"Nothing was written, since it would replace {taken}. Move that, or use another folder.")


def write_new(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    """Write all of the files, or none if any of them exists."""
    refuse_to_replace(folder, *files)
    try:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("xb") as file:
                file.write(content)
    except OSError as error:
        raise UsageError(f"Cannot write {error.filename}: {error.strerror}. Use another folder.") from None
    return [folder / name for name in files]
