"""`init`: write a config for the project that is already in a folder."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from autoresearch.config.settings import CONFIG, FLAGS, resolve
from autoresearch.errors import UsageError
from autoresearch.onboarding import defaults, karpathy, openevolve, pi
from autoresearch.onboarding.draft import Draft, refuse_to_replace, write_new

Ask = Callable[[str, str | None], str]

_LAYOUTS = (pi.recognize, openevolve.recognize, karpathy.recognize)
_QUESTIONS = {  # for the keys that every task needs
    "run": "Which command runs one experiment?",
    "edit": "Which files may an agent change (patterns, with commas between)?",
    "metric": "Which metric does the command print?",
    "goal": "Maximize or minimize it?",
}


def init_project(folder: Path, given: Mapping[str, Any], ask: Ask | None) -> list[Path]:
    """Flags win over what a known layout says, and the rest is asked. Returns the files written."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Name your project's folder, or start one with --example.")
    refuse_to_replace(folder, CONFIG)
    draft = next(filter(None, (recognize(folder) for recognize in _LAYOUTS)), Draft())
    if "metric" in given and (goal := defaults.goal(given["metric"])) and "task.goal" in draft.settings:
        draft.settings["task.goal"] = goal  # the layout's goal was for another metric
    draft.settings |= {f"task.{key}": _parse_answer(key, value) for key, value in given.items()}

    missing = [key for key in _QUESTIONS if f"task.{key}" not in draft.settings]
    if ask:
        for key in missing:
            answer = ask(_QUESTIONS[key], defaults.default(key, folder, draft.settings))
            draft.settings[f"task.{key}"] = _parse_answer(key, answer)
    elif missing:
        raise UsageError(
            f"With no terminal to ask on, pass {', '.join(FLAGS[f'task.{key}'] for key in missing)}. For example: "
            'autoresearch init --command "python train.py" --edit train.py --metric val_loss --goal minimize'
        )

    resolve(draft.settings)  # never write a config that `run` would refuse
    return write_new(folder, {name: text.encode() for name, text in {CONFIG: draft.toml(), **draft.files}.items()})


def _parse_answer(key: str, answer: str | list[str]) -> str | list[str]:
    if isinstance(answer, list):
        return answer
    if key == "edit":
        return [pattern.strip() for pattern in answer.split(",") if pattern.strip()]
    if key == "goal":
        return {"max": "maximize", "min": "minimize"}.get(answer.strip().lower()[:3], answer)
    return answer.strip()
