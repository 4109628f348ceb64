"""The layout of pi-autoresearch: a measuring script, optional checks, a prompt and a log."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from autoresearch.errors import UsageError
from autoresearch.metrics.records import json_object
from autoresearch.onboarding import defaults
from autoresearch.onboarding.draft import Draft, read


class _Files(NamedTuple):
    measure: str
    checks: str
    prompt: str
    log: str


_VERSIONS = (
    _Files(".auto/measure.sh", ".auto/checks.sh", ".auto/prompt.md", ".auto/log.jsonl"),
    _Files("autoresearch.sh", "autoresearch.checks.sh", "autoresearch.md", "autoresearch.jsonl"),
)
_GOALS = {"lower": "minimize", "higher": "maximize"}


class Experiment(NamedTuple):
    status: str
    metric: str
    value: float | None
    description: str


def recognize(folder: Path) -> Draft | None:
    files = next((files for files in _VERSIONS if (folder / files.measure).is_file()), None)
    if not files:
        return None
    prompt = read(folder / files.prompt)
    metric, goal = _logged_target(folder / files.log) or _stated_target(prompt, read(folder / files.measure))
    settings = {
        "task.run": f"bash {files.measure}",
        "task.edit": _scope(folder, prompt, files),
        "task.metric": metric,
        "task.goal": goal,
        "task.timeout": "10m",
        "task.checks": (folder / files.checks).is_file() and f"bash {files.checks}",
        "task.brief": prompt and files.prompt,
        "task.cache": (folder / "Cargo.toml").is_file() and ["target/"],
    }
    return Draft("a pi-autoresearch project", {key: value for key, value in settings.items() if value})


def logged_experiments(folder: Path) -> tuple[str, list[Experiment]]:
    """The log's name, and what it says was tried. Lines of any other kind are passed over."""
    name = next((files.log for files in _VERSIONS if (folder / files.log).is_file()), _VERSIONS[0].log)
    metric, experiments = "metric", []
    for line in read(folder / name).split("\n"):
        match json_object(line):
            case {"type": "config", "metricName": str(metric)}:
                pass
            case {"status": str(status), "description": str(description), **rest}:
                value = rest.get("metric")
                experiments.append(
                    Experiment(status, metric, value if isinstance(value, int | float) else None, description)
                )
    return name, experiments


def _logged_target(log: Path) -> tuple[str, str | None] | None:
    """The metric and goal of the log's last config line."""
    lines = [line for line in read(log).split("\n") if re.search(r'"type"\s*:\s*"config"', line)]
    if not lines:
        return None
    try:
        config = json.loads(lines[-1])
    except json.JSONDecodeError as error:
        raise UsageError(f"The last config line of {log} is not valid JSON: {error.msg}. Mend or delete it.") from None
    return config.get("metricName"), _GOALS.get(str(config.get("bestDirection", "lower")).lower())


def _stated_target(prompt: str, script: str) -> tuple[str | None, str | None]:
    """From the prompt's line `**Primary**: name (unit, lower is better)`, or else the script's first METRIC line."""
    stated = re.search(r"Primary\W*:[\s*`]*([\w./-]+)(.*)", prompt, re.IGNORECASE)
    printed = re.search(r"METRIC +([\w./-]+)=", script)
    if not (named := stated or printed):
        return None, None
    direction = re.search("lower|higher", stated[2].lower()) if stated else None
    return named[1], _GOALS[direction[0]] if direction else defaults.goal(named[1])


def _scope(folder: Path, prompt: str, files: _Files) -> list[str]:
    """The prompt's files in scope. The scripts that judge an edit are never among them."""
    allowed = _listed(folder, prompt, "files in scope") or defaults.source_patterns(folder)
    allowed = [pattern for pattern in allowed if pattern not in files]
    # An off-limits folder often means "but for the files in scope", so it must not cancel them.
    barred = [
        pattern + "**" * pattern.endswith("/")
        for pattern in _listed(folder, prompt, "off.limits")
        if not any(each.startswith(pattern) for each in allowed)
    ]
    judges = [name for name in (files.measure, files.checks) if (folder / name).is_file()]
    return allowed + [f"!{pattern}" for pattern in dict.fromkeys(barred + judges)] if allowed else []


def _listed(folder: Path, prompt: str, heading: str) -> list[str]:
    """The existing paths that open the lines of a section, before each line's note."""
    section = re.search(rf"^#+ *{heading}\b.*\n((?:(?!##? ).*\n?)*)", prompt, re.IGNORECASE | re.MULTILINE)
    paths = [path for line in (section[1].splitlines() if section else []) for path in _leading_paths(line)]
    return [path for path in dict.fromkeys(paths) if _exists(folder, path)]


def _leading_paths(line: str) -> list[str]:
    """What a line of a list or table has in backticks before its note, or else its first word."""
    unmarked = re.sub(r"^\s*([-*+|]|\d+\.) +|\*\*(?=\w)|(?<=[\w:])\*\*", "", line)
    head = re.split(r" [\u2014\u2013|-]+ |: | \(", unmarked)[0]
    return [word.removeprefix("./").rstrip(",") for word in re.findall("`([^`]+)`", head) or head.split()[:1]]


def _exists(folder: Path, pattern: str) -> bool:
    fixed = re.split(r"[*?]", pattern)[0]
    base = fixed if fixed == pattern else fixed.rpartition("/")[0]
    return bool(pattern) and not pattern.startswith(("/", "~", "..")) and os.path.lexists(folder / base)
