"""The layout of karpathy/autoresearch and its forks: program.md, an editable train.py, a fixed prepare.py."""

import math
import re
from pathlib import Path

from autoresearch.imported.objective import goal_by_name
from autoresearch.onboarding import commands
from autoresearch.onboarding.constants import constant, is_assigned
from autoresearch.onboarding.draft import Draft, parse_python, read

_BUDGET = 300  # seconds of training, by the script's own clock
_OVERHEAD = 300  # for what that clock leaves out: starting, compiling and validating


def recognize(folder: Path) -> Draft | None:
    if not all((folder / name).is_file() for name in ("program.md", "train.py", "prepare.py")):
        return None
    train, prepare = read(folder / "train.py"), read(folder / "prepare.py")
    python = commands.python(folder)
    stated = _stated_budget(folder)
    budget = stated or _BUDGET
    settings: dict[str, object] = {
        "task.run": f"{python} train.py",
        "task.edit": ["train.py"],
        "task.setup": f"{python} prepare.py",
        "task.budget": f"{budget}s",
        "task.timeout": f"{budget + _OVERHEAD}s",
    }
    if metric := _metric(train):
        settings["task.metric"] = metric
        if goal := goal_by_name(metric):
            settings["task.goal"] = goal
    if "loss" in _printed_names(train):
        settings["task.curve"] = "loss"
    if data := re.search(r"""\.cache["']?\s*[/,]\s*["']?([\w.-]*\w)""", prepare):
        settings["sandbox.read"] = [f"~/.cache/{data[1]}"]
    unknown = (
        f"The value of TIME_BUDGET cannot be read from train.py or prepare.py, so task.budget assumes {_BUDGET}s. "
        f"If training takes longer, raise it and task.timeout, which ends a run after {_BUDGET + _OVERHEAD}s."
    )
    return Draft("a karpathy/autoresearch project", settings, remarks=[] if stated else [unknown])


def _stated_budget(folder: Path) -> int | None:
    """In whole seconds. The script's own assignment replaces the one that it imports."""
    modules = (parse_python(folder / name) for name in ("train.py", "prepare.py"))
    module = next((module for module in modules if is_assigned(module, "TIME_BUDGET")), None)
    seconds = constant(module, "TIME_BUDGET") if module else None
    return math.ceil(seconds) if seconds and 0 < seconds < math.inf else None


def _metric(train: str) -> str | None:
    """The first line of the summary that the script prints after `---`. Forks rename it."""
    summary = re.search(r"""print\(\s*f?["'](?:\\n)?---(?!-)(.*)""", train, re.DOTALL)
    names = _printed_names(summary[1]) if summary else []
    return "val_bpb" if "val_bpb:" in train else next(iter(names), None)


def _printed_names(source: str) -> list[str]:
    """The names in formats such as f"loss: {loss}" and "ns=%f", in order."""
    return re.findall(r"(?:\\n|\b)([A-Za-z][\w/]*) ?[:=] *[{%$]", source)
