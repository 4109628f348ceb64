"""Writing into the user's folder, without ever replacing a file."""

import os
from collections.abc import Mapping
from pathlib import Path

import tomli_w

from autoresearch.model.errors import UsageError

CONFIG = "autoresearch.toml"


def toml_value(value: str) -> str:
    return tomli_w.dumps({"key": value}).removeprefix("key = ").removesuffix("\n")


def refuse_to_replace(folder: Path, *names: str) -> None:
    if taken := [name for name in names if os.path.lexists(folder / name)]:
        raise UsageError(
            f"{folder} already has {', '.join(taken)}. Nothing was written: move it, or use another folder."
        )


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
