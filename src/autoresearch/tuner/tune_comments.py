"""Reads marks, which are `# tune:` comments in any language, and finds the value that each one is about."""

import io
import math
import re
from collections.abc import Callable, Iterator, Sequence

from autoresearch.errors import UsageError
from autoresearch.tuner.ranges import NUMBER, POWER, Choice, Knob, Range, canonical, is_whole, number

_STRING = r"""(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
_PYTHON_TEXT = re.compile(rf"#.*|(\"\"\"|\'\'\')(?s:.*?)\1|{_STRING}")
_TUNE_COMMENT = re.compile(rf"{_STRING}|`[^`]*`|(?P<opener>#|//|/\*)\s*tune:")
_RANGE = re.compile(rf"({NUMBER})\s*\.\.\s*({NUMBER})(\s+log)?")
_OPTION = rf"""{_STRING}|[^\s|"'](?:[^|"']*[^\s|"'])?"""
# In the shell's ${RATE:-0.1} the dash is no minus sign.
_NUMBER_IN_CODE = re.compile(rf"(?:\$\{{\w+:?-|(?<![\w.]))(?P<value>(?>{NUMBER}))(?![xXbB][\da-fA-F]|\.\d)")
_ASSIGNED_SCALAR = re.compile(rf"[=:]\s*(?P<value>{_STRING}|{NUMBER}|[\w.]+)(?=\s*(?:[,;)}}]|$))")
# What may stand just before a value.
_DEFAULT = re.compile(r"""\bdefault(?:_value)?\s*=\s*["']?$""")
_ASSIGNMENT = re.compile(r"""(?:(?<![=!<>])=|:|\$\{\w+:?-|--[\w-]+\s|#\s*define\s+\w+\s)\s*["']?$""")
_NAMES = (
    re.compile(r"""["']--([\w-]+)["'].*\bdefault\s*=\s*["']?$"""),
    re.compile(r"^\W*(?:(?:const|let|var|val|mut|static|pub|export)\s+)*([\w.]+)\s*:[^=(){},]+=\s*$"),  # with a type
    re.compile(r"""([^\W\d][\w.-]*)["'\]]*\s*(?::?=|:-?)\s*["']?$"""),
    re.compile(r"""(?:--|define\s+)([\w-]+)\s+["']?$"""),
    re.compile(r"([^\W\d][\w.]*)\s*(?:=|:\s)"),
    re.compile(r"([^\W\d][\w.]*)[^a-zA-Z]*$"),
)


class _Malformed(Exception):
    """Says what is wrong with a mark, and how to put it right."""


def read_tune_comments(path: str, text: str) -> Iterator[Knob | UsageError]:
    """A knob for each tune comment, or an error for one that is malformed."""
    if "tune:" not in text:
        return
    if path.endswith(".py"):  # an example in a docstring is not a mark
        text = _PYTHON_TEXT.sub(_blank_docstring, text)
    offset = 0
    for count, line in enumerate(io.StringIO(text, newline=""), 1):
        if "tune:" in line and (parts := _split(line)):
            code, mark = parts
            try:
                value, domain = _read_choice(code, mark) if "|" in mark else _read_range(code, mark)
            except _Malformed as error:
                yield UsageError(f"{path}:{count}: {error}")
            else:
                start = value.start("value")
                yield Knob(path, count, _name(code[:start]), offset + start, value["value"], domain)
        offset += len(line)


def _blank_docstring(match: re.Match[str]) -> str:
    return re.sub(r"\S", " ", match[0]) if match[1] else match[0]


def _split(line: str) -> tuple[str, str] | None:
    """A marked line's code, and what its mark says. None if it has no mark, or is commented out."""
    mark = next((match for match in _TUNE_COMMENT.finditer(line) if match["opener"]), None)
    if not mark:
        return None
    code = _up_to("(?<![${])#" if mark["opener"] == "#" else r"//|/\*", line[: mark.start()])
    if len(code) < mark.start() and not code.strip("\ufeff \t"):
        return None
    return code, _up_to(r"#|//|\*/", line[mark.end() :]).strip()


def _up_to(pattern: str, text: str) -> str:
    """The text before the first match that is outside quotes."""
    stops = (match.start() for match in re.finditer(f"{_STRING}|({pattern})", text) if match[1])
    return text[: next(stops, None)]


def _read_range(code: str, mark: str) -> tuple[re.Match[str], Range]:
    bounds = _RANGE.fullmatch(mark)
    if not bounds:
        raise _Malformed(f'cannot read "tune: {mark}"; write it like 16..512, or 1e-4..1e-1 log, or "relu" | "gelu"')
    low, high, log = number(bounds[1]), number(bounds[2]), bool(bounds[3])
    if not 0 < high - low < math.inf:
        raise _Malformed(f"the range {mark} must go from a smaller finite number to a larger one")
    if log and low <= 0:
        raise _Malformed(f"the range {mark} must start above 0 to be on a log scale")

    value = _pick(list(_NUMBER_IN_CODE.finditer(code)), lambda text: low <= number(text) <= high)
    if power := re.match(POWER, value["value"]):
        least, most = math.ceil(math.log2(max(low, 1))), math.floor(math.log2(max(high, 1)))
        if least >= most:
            raise _Malformed(f"{value['value']} stays a power of two, so the range {mark} must hold at least two")
        return value, Range(2.0**least, 2.0**most, True, "power", power[0])
    # `0  # tune: 0..0.5` and `0  # tune: 0.0..1.0` ask for fractions.
    whole = is_whole(value["value"]) and low.is_integer() and high.is_integer() and "." not in bounds[1] + bounds[2]
    return value, Range(low, high, log, "whole" if whole else "real")


def _read_choice(code: str, mark: str) -> tuple[re.Match[str], Choice]:
    if not re.fullmatch(rf"(?:{_OPTION})(?:\s*\|\s*(?:{_OPTION}))+", mark):
        raise _Malformed(f'cannot read "tune: {mark}"; write the choices like "relu" | "gelu"')
    options = re.findall(_OPTION, mark)
    bare = [option[1:-1] if _quote(option) else option for option in options]
    words = "|".join(re.escape(word) for word in sorted(filter(None, bare), key=len, reverse=True))
    pattern = rf"""(?<!\w)(?<!\d\.)(?<!\de-)(?P<value>(?P<quote>["']?)(?:{words})(?P=quote)|""|'')(?!\w|\.\d)"""
    value = _pick(list(re.finditer(pattern, code)) or list(_ASSIGNED_SCALAR.finditer(code)), lambda _: True)

    # Options take the file's way of quoting, unless the mark tells `None` from "none" or a bare word would not do.
    quote = _quote(value["value"])
    alike = len({bool(_quote(option)) for option in options}) == 1
    if alike and not any(re.search(r"""["']""" if quote else r"[^\w.+/-]|^$", word) for word in bare):
        options = [f"{quote}{word}{quote}" for word in bare]
    elif quote:
        options = [value["value"] if option[1:-1] == value["value"][1:-1] else option for option in options]
    distinct = {canonical(option): option for option in options}
    distinct.setdefault(canonical(value["value"]), value["value"])
    return value, Choice(tuple(distinct.values()))


def _quote(literal: str) -> str:
    return literal[0] if literal[0] in "\"'" else ""


def _pick(values: Sequence[re.Match[str]], fits: Callable[[str], bool]) -> re.Match[str]:
    """The one of a line's values that its mark means."""
    values = [value for value in values if _follows(_DEFAULT, value)] or values
    values = [value for value in values if fits(value["value"])] or values
    values = [value for value in values if _follows(_ASSIGNMENT, value)] or values
    if not values:
        raise _Malformed("the mark has no value before it; put it at the end of the line that sets the value")
    if len(values) > 1:
        found = " or ".join(value["value"] for value in values)
        raise _Malformed(f"the mark could mean {found}; give the value a line of its own")
    return values[0]


def _follows(pattern: re.Pattern[str], value: re.Match[str]) -> bool:
    return bool(pattern.search(value.string, 0, value.start("value")))


def _name(before: str) -> str:
    return next((match[1] for pattern in _NAMES if (match := pattern.search(before))), "value")
