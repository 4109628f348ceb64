"""Likely answers for a project in no known layout, from its files' names and text."""

import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from autoresearch.onboarding.draft import read

_SCRIPTS = ("train*.py", "bench*.py", "main.py", "run*.py", "src/train*.py", "scripts/train*.py")
SOURCE_SUFFIXES = ("py", "c", "h", "cc", "cpp", "hpp", "cu", "rs", "go", "java", "js", "ts", "rb", "jl", "zig")
_GOALS = {
    "minimize": "loss|err(or)?|bpb|bpc|ppl|perplexity|r?mse|mae|wer|fid|latency|time|seconds|[nuµm]s|bytes|cycles",
    "maximize": "acc(uracy)?|auc|f1|r2|bleu|m?iou|precision|recall|reward|return|score|speedup|throughput|[gt]?flops",
}


def default(key: str, folder: Path, settings: Mapping[str, Any]) -> str | None:
    """The answer to offer for a task key, given the answers so far."""
    if key == "run":
        return _command(folder)
    if key == "goal":
        return goal(settings["task.metric"])
    named = [path for path in sorted(folder.glob("*.py")) + _scripts(folder) if _is_named(path, settings["task.run"])]
    if key == "edit":
        return ", ".join(_editable(folder, named[0]) if named else source_patterns(folder)) or None
    names = [name for path in named or sorted(folder.glob("bench*")) for name in printed_names(read(path))]
    # One that looks like a metric, then one from validation, then the last printed.
    return max(reversed(names), key=lambda name: (bool(goal(name)), "val" in name.lower()), default=None)


def goal(metric: str) -> str | None:
    """The direction implied by the last known word of a name: `error_score` is a score."""
    words = re.findall(r"[^\W_]+", metric.lower())
    if "per" in words:  # tokens_per_ms or ms_per_token: what comes first decides
        return goal(" ".join(words[: words.index("per")])) or "maximize"
    found = (goal for word in reversed(words) for goal, pattern in _GOALS.items() if re.fullmatch(pattern, word))
    return next(found, None)


def printed_names(source: str) -> list[str]:
    """The names in formats such as f"loss: {loss}" and "ns=%f", in order."""
    return re.findall(r"(?:\\n|\b)([A-Za-z][\w/]*) ?[:=] *[{%$]", source)


def python(folder: Path) -> str:
    """The command that runs a script in the project's own environment."""
    told = (folder / "pyproject.toml").is_file() and "uv run" in read(folder / "program.md")
    if (told or (folder / "uv.lock").is_file()) and shutil.which("uv"):
        return "uv run"
    for environment in (".venv", "venv"):
        if (folder / environment / "bin/python").exists():
            return f"{environment}/bin/python"
    return "python" if shutil.which("python") else "python3"


def source_patterns(folder: Path) -> list[str]:
    """The project's source files, less the tests and benchmarks that judge them."""
    patterns = [
        f"*.{suffix}"
        for suffix in SOURCE_SUFFIXES
        if any(next(folder.glob(f"{where}.{suffix}"), None) for where in ("*", "[!.]*/*", "src/**/*"))
    ]
    judges = ["**/tests/**", "**/test/**", "test_*", "*_test.*", "*.test.*", "bench*", "**/bench*/**"]
    return patterns + [f"!{judge}" for judge in judges] if patterns else []


def _scripts(folder: Path) -> list[Path]:
    return [path for pattern in _SCRIPTS for path in sorted(folder.glob(pattern))]


def _is_named(script: Path, command: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(script.name)}", command))


def _command(folder: Path) -> str | None:
    if target := re.search(r"^(bench\w*) *:", read(folder / "Makefile"), re.MULTILINE):
        return f"make {target[1]}"
    if scripts := _scripts(folder):
        return f"{python(folder)} {shlex.quote(scripts[0].relative_to(folder).as_posix())}"
    return "cargo run --release" if (folder / "Cargo.toml").is_file() else None


def _editable(folder: Path, script: Path) -> list[str]:
    """A script, and the YAML that Hydra configures it with."""
    patterns = [script.relative_to(folder).as_posix()]
    if hydra := re.search(r"""config_path\s*=\s*["']([^"']+)""", read(script)):
        configs = (script.parent / hydra[1]).resolve()
        if configs.is_relative_to(folder.resolve()):
            patterns.append((configs.relative_to(folder.resolve()) / "**/*.yaml").as_posix())
    return patterns
