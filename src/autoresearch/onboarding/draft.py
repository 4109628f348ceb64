"""A config in the making, and its text."""

from dataclasses import dataclass, field
from typing import Any

from autoresearch.onboarding.files import toml_value

_COMMENTS = {
    "task.run": "runs in a scratch copy of this folder",
    "task.edit": "all that an agent may change, as in .gitignore",
    "task.metric": "the command prints it, as `name: 0.5` or `name=0.5`",
    "task.budget": "told to the command, in seconds, as AUTORESEARCH_BUDGET",
    "task.timeout": "an evaluation is stopped after this long",
    "task.setup": "once, in this folder, with the network",
    "task.build": "before each evaluation, outside the budget",
    "task.checks": "must exit 0 for an edit to be kept",
    "task.score": "a trusted scorer; then the only source of the metric",
    "task.curve": "what the command prints as it goes",
    "task.cache": "kept between evaluations",
    "task.brief": "your instructions to the agent",
    "agent.backend": "claude, api, command, or tuner (free)",
    "limits.cost": "US dollars",
    "sandbox.read": "outside this folder, and needed by the command",
}
# Shown commented out, unless they are set.
_SUGGESTIONS: dict[str, Any] = {
    "task.budget": "5m",
    "task.build": "make",
    "task.checks": "pytest -q",
    "task.score": "python score.py",
    "agent.backend": "claude",
    "limits.iterations": 20,
    "limits.cost": 10,
}
_ORDER = ["task.run", "task.edit", "task.metric", "task.goal"]


@dataclass
class Draft:
    origin: str = "this project"
    settings: dict[str, Any] = field(default_factory=dict)  # by dotted name, such as "task.run"
    files: dict[str, str] = field(default_factory=dict)  # to write beside the config

    def toml(self) -> str:
        sections: dict[str, list[str]] = {}
        for key in dict.fromkeys([*_ORDER, *self.settings, *_SUGGESTIONS]):
            section, name = key.split(".")
            is_set = key in self.settings
            line = f"{'' if is_set else '# '}{name} = {toml_value((_SUGGESTIONS | self.settings)[key])}"
            sections.setdefault(section, []).append(f"{line:32}  # {_COMMENTS[key]}" if key in _COMMENTS else line)
        blocks = ["\n".join([f"[{section}]", *lines]) for section, lines in sections.items()]
        return "\n\n".join([f"# Written by `autoresearch init` for {self.origin}.", *blocks]) + "\n"
