"""The named values in one line of output, or in one JSON object."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from autoresearch.metrics.numbers import TIME_UNIT, VALUE_START, Unreadable, Value, read_value

# A word before a name changes its meaning: `best score` and `f1 score` are not `score`. These words do not:
_NEUTRAL = (
    rf"final|last|current|the|with|and|got|done|metrics?|results?|debug|info|warn(?:ing)?|{TIME_UNIT}|[kmg]i?b"
    r"|epochs?|steps?|iter(?:ation)?s?|(?!top|f\d)[a-z_-]+\d+"
)
_QUALIFIER = (
    rf"(?<![^\s|(,;*\]:])(?:(?!(?:{_NEUTRAL}) )[^\W\d][\w-]{{0,40}}+|class \d++)"
    r"|\[(?:train|training|val|valid|validation|eval|test)\]"
)
_UNIT = rf" ?[(\[](?:{TIME_UNIT}|%|[kmg]i?b)[)\]]"
_SEPARATOR = r"(?: value)?[\"'*]{0,2}+[ \t]*+[:=]"
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([A-Z0-9])")
_DEEPEST = 8


class Reading(NamedTuple):
    name: str  # whole: "best score", or "val.acc" for a nested key
    bare: str  # without the qualifier or the outer keys: "score", "acc"
    value: Value

    def is_named(self, name: str) -> bool:
        return name.lower() in (self.name.lower(), self.bare.lower())


def decode(output: bytes) -> str:
    """Output as text, without colour codes."""
    return _ESCAPES.sub("", output.decode("utf-8-sig", errors="replace"))


def json_object(line: str) -> dict[str, Any] | None:
    if not line.lstrip().startswith("{"):
        return None
    try:
        return dict(json.loads(line, parse_int=float))
    except (ValueError, RecursionError):
        return None


def read_object(data: Mapping[str, Any], outer: tuple[str, ...] = ()) -> Iterator[Reading]:
    for raw_key, item in data.items():
        key = raw_key.strip().encode(errors="replace").decode()  # JSON can hold a lone surrogate
        value: Value | None = None
        match item:
            case dict() if len(outer) < _DEEPEST:
                yield from read_object(item, (*outer, key))
            case bool():
                value = float(item)
            case float(number) | [float(number)]:
                value = number
            case str():
                text = item.encode(errors="replace").decode()
                found = read_value(text, name=key)
                value = Unreadable(text[:40], "is not a number") if found is None else found
            case None:
                value = Unreadable("null", "is not a number")
            case list():
                value = Unreadable("[...]", "is a list; give one number")
        if value is not None:
            yield Reading(".".join((*outer, key)), key, value)


class LineParser:
    """Finds `name: value` and `name=value`. The `names` that the task asks for may hold any characters."""

    def __init__(self, names: Iterable[str]) -> None:
        asked = "".join(f"{re.escape(name)}|" for name in sorted(names, key=len, reverse=True))
        self._pairs = re.compile(
            rf"(?:[\"'](?P<key>[^\"':=]{{1,80}}+)[\"']"
            rf"|(?<![\w/@])(?<!\w[.-])(?:(?P<qualifier>{_QUALIFIER}) )??"
            rf"(?P<name>{asked}[^\W\d](?:[\w/@]|[.-](?=\w)){{0,80}}+)(?P<unit>{_UNIT})?)"
            rf"{_SEPARATOR}(?P<opens> *\{{)?|(?P<brace>[{{}}])",
            re.IGNORECASE,
        )

    def read(self, line: str, outer: list[str]) -> Iterator[Reading]:
        """`outer` holds the keys of the printed dicts that are open. They stay open while lines are indented."""
        if not line.startswith((" ", "\t")):
            outer.clear()
        for pair in self._pairs.finditer(line):
            bare = pair["key"] or pair["name"]
            if pair["brace"] == "}":
                del outer[-1:]
            elif pair["brace"] or pair["opens"]:
                outer[:] = [*outer[-_DEEPEST:], bare or ""]
            elif (value := read_value(line, pair.end(), bare + (pair["unit"] or ""))) is not None:
                name = f"{pair['qualifier']} {bare}" if pair["qualifier"] else bare
                yield Reading(".".join(filter(None, (*outer, name))), bare, value)


@cache
def last_mention(name: str, *, qualified: bool) -> re.Pattern[str]:
    """Matches lower-case text up to the last place where `name` seems to get a value. It is fast on huge output."""
    literal = re.escape(name)
    whole = rf"(?<![\w/@]{literal})(?<!\w[.-]{literal})"
    if not qualified:
        usual = "|".join(f"(?<={word} {literal})" for word in ("final", "metric", "info"))
        whole += f"(?:(?<![a-z] {literal})|{usual})"
    return re.compile(rf"(?s:.*){literal}{whole}(?=(?:{_UNIT})?{_SEPARATOR}(?i:{VALUE_START}))")
