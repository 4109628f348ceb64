"""The layout of karpathy/autoresearch and its forks: program.md, an editable train.py, a fixed prepare.py."""

import re
from pathlib import Path

from autoresearch.onboarding import defaults
from autoresearch.onboarding.draft import Draft, read

_BUDGET = 300  # seconds of training, by the script's own clock
_OVERHEAD = 300  # for what that clock leaves out: starting, compiling and validating


def recognize(folder: Path) -> Draft | None:
    if not all((folder / name).is_file() for name in ("program.md", "train.py", "prepare.py")):
        return None
    train, prepare = read(folder / "train.py"), read(folder / "prepare.py")
    python = defaults.python(folder)
    stated = re.search(r"^TIME_BUDGET *= *([1-9]\d*) *(#|$)", prepare, re.MULTILINE)
    budget = int(stated[1]) if stated else _BUDGET
    settings: dict[str, object] = {
        "task.run": f"{python} train.py",
        "task.edit": ["train.py"],
        "task.setup": f"{python} prepare.py",
        "task.budget": f"{budget}s",
        "task.timeout": f"{budget + _OVERHEAD}s",
    }
    if metric := _metric(train):
        settings["task.metric"] = metric
        if goal := defaults.goal(metric):
            settings["task.goal"] = goal
    if "loss" in defaults.printed_names(train):
        settings["task.curve"] = "loss"
    if data := re.search(r"""\.cache["']?\s*[/,]\s*["']?([\w.-]*\w)""", prepare):
        settings["sandbox.read"] = [f"~/.cache/{data[1]}"]
    return Draft("a karpathy/autoresearch project", settings)


def _metric(train: str) -> str | None:
    """The first line of the summary that the script prints after `---`. Forks rename it."""
    summary = re.search(r"""print\(\s*f?["'](?:\\n)?---(?!-)(.*)""", train, re.DOTALL)
    names = defaults.printed_names(summary[1]) if summary else []
    return "val_bpb" if "val_bpb:" in train else next(iter(names), None)
