"""What another tool's file comes to, whatever its format."""

import re
from pathlib import Path
from typing import NamedTuple

from autoresearch.config.schema import Goal
from autoresearch.errors import UsageError
from autoresearch.journal.records import Outcome
from autoresearch.text import one_line

_STATUS_WORDS: dict[Outcome, str] = {
    "failed_checks": "checks? (failed|fail)|failed checks?",
    "overrun": "timeout|timed out|overrun",
    "crash": "crash(ed)?|fail(ed|ure)?|error|oom|diverged|nan",
    "discard": "discard(ed)?|revert(ed)?|reject(ed)?|roll(ed)? ?back|regress(ed|ion)?|worse|drop(ped)?"
    "|(no|not) (keep|kept|accepted|promoted|better|improve(d|ment)?|gain|change)",
    "keep": "keep|kept|accept(ed)?|adopt(ed)?|promoted?|improve(d|ment)?|^(new )?best$|^base(line)?$",
}
_RAN = ("ok", "success", "pass", "passed", "done", "complete", "completed")
_MOST_NAMED = 20  # of the lines that are left out


class Experiment(NamedTuple):
    line: int
    outcome: Outcome | None  # None: it ran, and its status does not say whether it was kept
    description: str
    numbers: dict[str, float]

    @property
    def failed(self) -> bool:
        """Whether its numbers are placeholders."""
        return self.outcome not in ("keep", "discard", None)


class Results(NamedTuple):
    metric: str
    goal: Goal
    experiments: list[Experiment]  # each has failed, or has a number for the metric
    remarks: list[str]  # what was left out or assumed


class OddLine(Exception):
    """A line that has no sure reading. The message says why."""


def read_lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_status(status: str) -> Outcome | None:
    """Forks add words of their own, as in `screen_discard` or `KEEP (tie)`."""
    words = re.findall(r"[^\W_]+", status.lower())
    rest, found = " ".join(words), list[Outcome]()
    if rest in _RAN:
        return None
    for outcome, pattern in _STATUS_WORDS.items():
        rest, count = re.subn(rf"\b(?:{pattern})\b", "~", rest)
        found += [outcome] * bool(count)
    is_prose = len(words) > 3  # such as a description that has slipped into the column
    in_doubt = re.search(r"\b(no|not|non|never|maybe)\b", rest) or ("keep" in found and len(found) > 1)
    if not found or is_prose or in_doubt:
        raise OddLine(f'its status is "{one_line(status, 60)}", not keep, discard or crash')
    return found[0]


def left_out(odd: dict[int, str]) -> list[str]:
    """Remarks that name these lines, with the reason for each."""
    lines = sorted(odd)
    remarks = [f"Line {line} is left out: {odd[line]}." for line in lines[:_MOST_NAMED]]
    more = ", ".join(map(str, lines[_MOST_NAMED:]))
    return remarks + ([f"These lines are left out too: {more}."] if more else [])
