"""Numbers as programs print them. What could mean two things is refused with the cause, never guessed."""

import re
from dataclasses import dataclass

from autoresearch.text import parse_duration


@dataclass(frozen=True)
class Unreadable:
    """Text that was printed in the place of a value, and why it cannot be read."""

    text: str
    cause: str


Value = float | Unreadable

_SPELLINGS = {
    1e-12: "ps",
    1e-9: "ns nsec nanosecond nanoseconds",
    1e-6: "us \u00b5s \u03bcs usec microsecond microseconds",  # the micro sign, and the Greek mu
    1e-3: "ms msec millisecond milliseconds",
    1.0: "s sec secs second seconds",
    60.0: "min mins minute minutes",
    3600.0: "h hour hours",
}
_SECONDS = {unit: seconds for seconds, units in _SPELLINGS.items() for unit in units.split()}
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}

TIME_UNIT = "|".join(sorted(_SECONDS, key=len, reverse=True))
# What may stand before the digits: tensor(, np.float64(, array([, Decimal(', a quote, Markdown's stars.
_OPENING = r"[ \t*]*+(?:(?:[A-Za-z_][\w.]{0,30}+)?\()?\[*+[\"'$~]?"
_NUMBER = r"[-+\u2212]?(?:(?:\d++(?:_\d{3})*+(?:\.\d*+)?|\.\d++)(?:e[-+]?\d++)?|(?:nan|infinity|inf)\b)"
VALUE_START = rf"{_OPENING}(?:{_NUMBER}|(?:none|null|n/a)\b)"

_VALUE = re.compile(rf"({_OPENING})(?:({_NUMBER})|(none|null|n/a)\b)", re.IGNORECASE)
_UNIT = re.compile(rf"[ \t]*({TIME_UNIT})\b(?![ \t]*[:=])|([kKMG])\b")
_UNIT_IN_NAME = re.compile(rf"[_ (\[]({TIME_UNIT})[)\]]?$")
_DURATION = re.compile(r"(?:\d+[hm] ?){1,2}\d+(?:\.\d+)?[ms]\b")
_GROUPED = re.compile(r"[-+]?\d{1,3}(?:(?:['\u2019\u00a0\u202f]\d{3})+|(?: \d{3})+(?:[.,]\d+)?\s*$)")
# What may follow the digits and change their meaning.
_DOUBTS = {
    r",\d": "has a comma, which may mark decimals or thousands; print it as 0.91 or 1234",
    r" ?/ ?\d": "is a fraction; print it as one number",
    r"[.:-]\d|-$|(?<=\d)[a-zA-Z]\d|(?<=0)x[a-fA-F]| ?(?:min|h) ?\d": "is not a plain number",
    r"[eE]\u2212\d|[dD][-+]\d| ?[\u00d7x*] ?10": "has an exponent in another notation; print it as 1.5e-3",
    r"[mB]\b": "has a suffix with two meanings; print the plain number",
}
_DOUBT = re.compile("|".join(f"({doubt})" for doubt in _DOUBTS))


def read_value(text: str, start: int = 0, name: str = "") -> Value | None:
    """The value at `start`, or None if there is none.

    A percentage stays as printed. A time becomes seconds, or the unit that `name` ends with, as in `latency_ms`.
    """
    found = _VALUE.match(text, start)
    if not found:
        return None
    opening, digits, nothing = found.groups()
    if nothing:
        return Unreadable(nothing, "is not a number")
    begin, end = found.span(2)
    if opening.lstrip().startswith("(") or ("[" in opening and not text.startswith("]", end)):
        return Unreadable(text[found.start() : end + 20].strip(), "is a list, or in brackets; print one plain number")
    if duration := _DURATION.match(text, begin):
        return parse_duration(duration[0]) / _unit_of(name)
    if grouped := _GROUPED.match(text, begin):
        return Unreadable(grouped[0].strip()[:40], "has its digits in groups; print it as 1234")
    if doubt := _DOUBT.match(text, end):
        shown = text[begin : doubt.end()] + re.split(r"[^\w.,:]", text[doubt.end() : doubt.end() + 20])[0]
        return Unreadable(shown.strip(" ,.")[:40], list(_DOUBTS.values())[(doubt.lastindex or 1) - 1])
    number = float(digits.replace("\u2212", "-"))
    if not (unit := _UNIT.match(text, end)):
        return number
    scale = _SECONDS[unit[1]] / _unit_of(name) if unit[1] else _MULTIPLES[unit[2]]
    return float(f"{number * scale:.15g}")  # so that 900 ns is exactly 9e-07


def read_match(match: re.Match[str], name: str) -> Value:
    """The value in the first group that a user's `metric_pattern` matched."""
    group = next((index for index, text in enumerate(match.groups(), 1) if text is not None), 0)
    start, end = match.span(group)
    pattern, line = match.re.pattern, match.string
    if end == match.end():
        text = line[start:]  # read on: the group may have stopped short of an exponent, a comma or a unit
    elif (unit := _UNIT.match(line, end)) and ("|" in pattern or unit[0].strip() not in pattern.rpartition(")")[2]):
        text = line[start : unit.end()]
    else:
        text = line[start:end]  # no unit, or one that the pattern spells out and so cannot vary
    value = read_value(text, name=name)
    return Unreadable(match[group][:40], "is not a number") if value is None else value


def _unit_of(name: str) -> float:
    unit = _UNIT_IN_NAME.search(name.lower())
    return _SECONDS[unit[1]] if unit and unit[1] != "min" else 1.0  # `time_min` is more often a minimum
