"""The layout of OpenEvolve: a program to evolve, an evaluator.py and, optionally, a config.yaml."""

import json
import shlex
from pathlib import Path
from typing import Any

import yaml

from autoresearch.errors import UsageError
from autoresearch.onboarding import commands
from autoresearch.onboarding.draft import Draft, read
from autoresearch.onboarding.sources import SOURCE_SUFFIXES

ADAPTER = "autoresearch_evaluate.py"  # a copy in the project, since the project's Python may not have our package


def recognize(folder: Path) -> Draft | None:
    if not (folder / "evaluator.py").is_file() or not (program := _program(folder)):
        return None
    config = _config(folder / "config.yaml")
    command = [ADAPTER, program.name]
    if features := _setting(config, "database", "feature_dimensions"):
        command += ["--features", *map(str, features)]
    if arguments := _setting(config, "evaluator", "evaluator_args"):
        command += ["--arguments", json.dumps(arguments, default=str)]
    timeout = f"{_setting(config, 'evaluator', 'timeout') or 300}s"
    settings = {
        "task.run": f"{commands.python(folder)} {shlex.join(command)}",
        "task.edit": [program.name],
        "task.metric": "combined_score",
        "task.goal": "maximize",
        "task.budget": timeout,
        "task.timeout": timeout,
    }
    files = {ADAPTER: read(Path(__file__).with_name("openevolve_adapter.py"))}
    message = str(_setting(config, "prompt", "system_message") or "").strip()
    if " " in message:  # a single word is the name of one of OpenEvolve's own templates
        files["program.md"] = message + "\n"
    new_files = {name: text for name, text in files.items() if not (folder / name).exists()}
    return Draft("an OpenEvolve project", settings, new_files)


def _program(folder: Path) -> Path | None:
    """The file with the usual name, or else the source file with an EVOLVE-BLOCK."""
    marked = (
        path
        for suffix in SOURCE_SUFFIXES
        for path in sorted(folder.glob(f"*.{suffix}"))
        if path.name != "evaluator.py" and "EVOLVE-BLOCK-START" in read(path)
    )
    return min(folder.glob("initial_program.*"), default=None) or next(marked, None)


def _config(path: Path) -> Any:
    try:
        return yaml.safe_load(read(path))
    except yaml.YAMLError as error:
        raise UsageError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None


def _setting(config: Any, *keys: str) -> Any:
    for key in keys:
        config = config.get(key) if isinstance(config, dict) else None
    return config
