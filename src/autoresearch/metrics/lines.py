"""The named values in one line of output. docs/metrics.md states this grammar as a table."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from autoresearch.metrics.numbers import VALUE_START, Unreadable, Value, read_value
from autoresearch.units import TIME

# A word before a name changes its meaning: `best score` and `f1 score` are not `score`. These words do not:
NEUTRAL = (
    rf"final|last|current|the|with|and|got|done|metrics?|results?|debug|info|warn(?:ing)?|{TIME}|[kmg]i?b"
    r"|epochs?|steps?|iter(?:ation)?s?"
)
_QUALIFIER = (
    rf"(?<![^\s|(,;*\]:])(?:(?!(?:{NEUTRAL}|(?!top|f\d)[a-z_-]+\d+) )[^\W\d][\w-]{{0,40}}+|class \d++)"
    r"|\[(?:train|training|val|valid|validation|eval|test)\]"
)
_NAME = r"[^\W\d](?:[\w/@]|[.-](?=\w)){0,80}+"
_NAMED_UNIT = rf" ?[(\[](?:{TIME}|%|[kmg]i?b(?:/s)?)[)\]]"
_BAR = r"[|\u2502\u2503]"
_SIGN = r"(?: value)?[\"'*]{0,2}+[ \t]*+(?::|=(?!>))"
_CELL = rf"[ \t]*+{_BAR}(?:[ \t]*+[\u2191\u2193][ \t]*+{_BAR})?(?=[ \t]*+[-\d.n])"
_SPACE = r"(?<!\bclass)(?:[ \t]++(?:is|was|of|[-=]>|[~\u2192\u2248]))?[ \t]++(?=[-+]?\.?\d|nan\b)"
_STARTS_CELL = re.compile(rf"(?:^|{_BAR})\s*$")
# With only a space after the name, the value must end its clause, so that prose is not read.
_ENDS_CLAUSE = re.compile(rf"\.?\s*$|\s*(?:[,;)\](\u00b1]|{_BAR}|\+/?-|- )|\.\s|\s\s|\t|(?: {_NAME}){{1,2}}[ :=]+[-\d]")
_NEXT_CELL = re.compile(rf"(?:\s*{_BAR}|\s\s|\t)\s*[-+]?\.?\d")
_ENDS_PLAINLY = re.compile(r"$|[,; |]++[^\W\d]")
_LABEL_AFTER = re.compile(r" ?[(\[]([a-z]++)[)\]]", re.IGNORECASE)
_SECOND_VALUE = re.compile(r"\s*[(\[] *(?:(?:avg|average|mean)[:=]?)?| *(?:-+>|\u2192)|,? +(?=[-\d])", re.IGNORECASE)
_TITLE = re.compile(
    r"((?i:train(?:ing)?|validation|test(?:ing)?))\s*$|"
    r"([^\d:]{1,40}):\s*$|\s*[-=*#\[]+([^\d:]{1,60})$|\|\s*([^\s|][^|]{0,80})\|"
)
_TITLE_LINES = 4
_COUNTER = re.compile(r"(epoch:? *)?\[ *(\d{1,12})/(\d{1,12})\b", re.IGNORECASE)
_SOURCE_PLACE = r"(?:\s+\S+\.py:\d+)?\s*$"  # Rich's log ends a record's first line with this
_WRAPPED = re.compile(rf"(?:(?:{_QUALIFIER}) )?{_NAME}{_SIGN}(?={_SOURCE_PLACE})", re.IGNORECASE)
_WRAPPED_LENGTH = 60  # a shorter line was not wrapped
_ENDS_LINE = re.compile(_SOURCE_PLACE)
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([A-Z0-9])")
DEEPEST = 8  # nested keys


class Reading(NamedTuple):
    name: str  # whole: "best score", or "val.acc" for a nested key
    bare: str  # without the qualifier or the outer keys: "score", "acc"
    value: Value | Unreadable
    alias: str = ""  # another whole name, such as one with a list's index for an item's name
    before: str = ""  # what stands before the name, which may say what it was measured on
    lead: str = ""  # the name and its separator, as printed
    is_average: bool = False  # it stands in parentheses, after another value
    loose: bool = False  # the form could also be prose, so any other is preferred

    def is_named(self, name: str) -> bool:
        return name.lower() in (self.name.lower(), self.bare.lower())


@dataclass
class Context:
    """What one stream's earlier lines mean for the next."""

    open_keys: list[str] = field(default_factory=list)  # of a dict that is printed over several indented lines
    previous: str = ""
    title: str = ""  # of the lines or the table's rows that follow, such as "Validation:"
    title_lines: int = 0  # for how many more it holds
    benchmark: str = ""  # the name of criterion's latest
    package: str = ""  # Go's
    repeats: dict[str, list[float]] = field(default_factory=dict)  # of each benchmark in a tool's rows


def decode(output: bytes) -> str:
    """Output as text, without colour codes."""
    return _ESCAPES.sub("", output.decode("utf-8-sig", errors="replace"))


class LineParser:
    """The `names` that the task asks for may hold any characters."""

    def __init__(self, names: Iterable[str]) -> None:
        self._asked = set(names)
        asked = "|".join(map(re.escape, sorted(self._asked, key=len, reverse=True)))
        self._pairs = re.compile(
            rf"[\"'](?P<key>[^\"':=]{{1,80}}+)[\"'][ \t]*+[:=](?P<key_opens> *\{{)?"
            rf"|(?<![\w/@])(?<!\w[.-])(?:(?P<qualifier>{_QUALIFIER}) )??"
            rf"(?P<name>{asked}|{_NAME})(?P<unit>{_NAMED_UNIT})?"
            rf"(?:{_SIGN}(?P<opens> *\{{)?|(?P<cell>{_CELL})|(?P<space>{_SPACE}))|(?P<brace>[{{}}])",
            re.IGNORECASE,
        )
        edge = rf"{_BAR}|\s\s|\t"
        self._heading = re.compile(rf"(?:^|{edge})\s?({asked})\s?(?:{edge}|$)", re.IGNORECASE)

    def read(self, line: str, context: Context) -> Iterator[Reading]:
        outer = context.open_keys
        if not line.startswith((" ", "\t")):
            outer.clear()
        is_continued = len(context.previous) >= _WRAPPED_LENGTH or line.startswith(" ") or " " not in line.strip()
        if is_continued and re.match(r"\s*[-\d.]", line) and (wrapped := _WRAPPED.search(context.previous[-200:])):
            line = f"{wrapped[0]} {line.lstrip()}"
        if (
            (heading := self._heading.search(line))
            and line.strip() != heading[1]
            and not re.search(r"(?<![\w@-])\d", line)
        ):
            cause = "heads a table's column, which is not read; have the table written as task.metric_file"
            yield Reading(heading[1], heading[1], Unreadable(line.strip()[:60], cause), loose=True)
        title = _follow_title(line, context)
        for pair in self._pairs.finditer(line):
            bare = pair["key"] or pair["name"]
            if pair["brace"] == "}":
                del outer[-1:]
            elif pair["brace"] or pair["opens"] or pair["key_opens"]:
                outer[:] = [*outer[-DEEPEST:], bare or ""]
            elif reading := self._reading(pair, bare):
                name = ".".join(filter(None, (*outer, reading.name)))
                yield reading._replace(name=name, before=title + reading.before) if outer or title else reading

    def _reading(self, pair: re.Match[str], bare: str) -> Reading | None:
        line, name = pair.string, f"{pair['qualifier']} {bare}" if pair["qualifier"] else bare
        is_asked, before = bare.lower() in self._asked, line[max(0, pair.start() - 300) : pair.start()]
        value = read_value(line, pair.end(), bare + (pair["unit"] or ""))
        if isinstance(value, Value) and pair.lastgroup == "name" and _ENDS_PLAINLY.match(line, value.end):
            return Reading(name, bare, value, "", before, pair[0])
        is_row = bool((pair["cell"] or len(pair["space"] or "") > 1) and _STARTS_CELL.search(before))
        is_row &= not (pair["space"] or "").strip()
        loose = bool(pair["cell"] or pair["space"]) and not is_row
        if value is None and is_asked and not loose and _ENDS_LINE.match(line, pair.end()):
            value = Unreadable(pair[0], "has no value on its line")
        if value is None or (loose and (pair["cell"] or (isinstance(value, Unreadable) and not is_asked))):
            return None
        if isinstance(value, Value):
            # Unless it is asked for, a whole number after a word is most often a count, as in `epoch 3`.
            if loose and not (_ENDS_CLAUSE.match(line, value.end) and (is_asked or value.step < 1)):
                return None
            value = _one_value(value, pair, is_row)
        is_average = (
            isinstance(value, Value)
            and "(" in line[pair.end() : value.end]
            and line.startswith(")", value.end)
            and bool(_COUNTER.search(before))
        )
        if isinstance(value, Value) and (label := _LABEL_AFTER.match(line, value.end)):  # as in `0.9 (val)`
            before = f"{label[1]}\n{before}"
        if isinstance(value, Value) and pair["unit"] and not value.unit:
            value = value._replace(unit=pair["unit"].strip(" ()[]"))
        return Reading(name, bare, value, before=before, lead=pair[0], is_average=is_average, loose=loose)


def _follow_title(line: str, context: Context) -> str:
    """The earlier line or cell that this line stands under, if any."""
    context.title_lines -= 1
    if found := _TITLE.match(line):
        context.title, context.title_lines = found[found.lastindex or 0], _TITLE_LINES
        return ""
    return f"{context.title}\n" if context.title_lines >= 0 else ""


def _one_value(value: Value, pair: re.Match[str], is_row: bool) -> Value | Unreadable:
    """A second value beside the first may be the result, unless it is a finished pass's average."""
    line, printed = pair.string, pair.string[pair.end() :]
    if is_row and _NEXT_CELL.match(line, value.end):
        return Unreadable(" ".join(printed.split())[:40], "is a row of several values")
    if not (gap := _SECOND_VALUE.match(line, value.end)):
        return value
    second = read_value(line, gap.end(), pair["name"] or "")
    if not isinstance(second, Value) or (second.unit == "%") > (value.unit == "%"):
        return value
    if not _ends_second_value(gap[0], second, line) or (gap[0].strip() in ("", ",") and second.unit != value.unit):
        return value
    if "(" in gap[0] and _is_pass_complete(line[: pair.start()]):
        return second
    first, other = setting(pair[0]), setting(pair[0], after=gap[0])
    shown = line[pair.end() : second.end + 1].strip()
    return Unreadable(shown, f"is two values. For the first: {first} For the second: {other}")


def _ends_second_value(gap: str, second: Value, line: str) -> bool:
    """After only a space or a comma, a whole number is most often a count."""
    if "(" in gap or "[" in gap:
        return line.startswith((")", "]"), second.end)
    return bool(gap.strip(" ,") or (second.step < 1 and re.match(r"\s*($|,)", line[second.end :])))


def _is_pass_complete(before: str) -> bool:
    counters = _COUNTER.findall(before)
    return bool(counters) and not counters[-1][0] and counters[-1][1] == counters[-1][2]


def setting(lead: str, *, subject: str = "", after: str = "") -> str:
    """The `metric_pattern` for the value after `lead`, or for a second one `after` that. `subject` stands before it."""
    name, *rest = (re.escape(word).replace("'", ".") for word in lead.split())
    words = [name, *(re.sub(r"\d(?:\d|\\\.)*", r"[\\d.]+", word) for word in rest)]
    pattern = (rf"\b{re.escape(subject)}\b.*?" if subject else "") + r"(?<![\w/])" + r"\s+".join(words)
    if after:
        pattern += r"\s*[-\d].*?" + (r"\s*".join(map(re.escape, after.split())) or r"\s")
    return "metric_pattern = '" + pattern + r"\s*([-\d.]+)'"


@cache
def last_mention(name: str, *, qualified: bool) -> re.Pattern[str]:
    """Matches lower-case text up to the last place where `name` seems to get a value. It is fast on huge output."""
    literal = re.escape(name)
    whole = rf"(?<![\w/@]{literal})(?<!\w[.-]{literal})"
    if not qualified:
        usual = "|".join(f"(?<={word} {literal})" for word in ("final", "metric", "info"))
        whole += f"(?:(?<![a-z] {literal})|{usual})"
    return re.compile(rf"(?s:.*){literal}{whole}(?=(?:{_NAMED_UNIT})?(?:{_SIGN}|{_CELL}|{_SPACE})(?i:{VALUE_START}))")
