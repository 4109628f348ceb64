"""One value as programs print it: a number, perhaps a unit, and an end. Anything else is refused with the cause."""

import re
from typing import NamedTuple

from autoresearch.units import COUNTED, OTHER, PREFIX, SECONDS, TIME, convert, unit_in_name


class Value(NamedTuple):
    number: float
    unit: str = ""
    step: float = 0.0  # of its last printed digit
    end: int = 0  # in the text


class Unreadable(NamedTuple):
    """Text that was printed in the place of a value, and why it cannot be read."""

    text: str
    cause: str


# What may stand before the digits: tensor(, np.float64(, array([, Decimal(', a quote, Markdown's stars.
_OPENING = r"[ \t*]*+(?:(?:[A-Za-z_][\w.]{0,30}+)?\()?\[*+[\"'$~]?"
# Commas mark thousands only where nothing else could be meant: before a decimal point, or more than once.
_THOUSANDS = r"[1-9]\d{0,2}+(?:(?:,\d{3})++\.\d++|(?:,\d{3}){2,}+(?!\d))"
_NUMBER = rf"[-+\u2212]?(?:(?:{_THOUSANDS}|\d++(?:_\d{{3}})*+(?:\.\d*+)?|\.\d++)(?:e[-+]?\d++)?|(?:nan|infinity|inf)\b)"
_NOTHING = "none|null|n/a|fail(?:ed|ure)?|error|timeout|crashed|invalid|undefined"
VALUE_START = rf"{_OPENING}(?:{_NUMBER}|(?:{_NOTHING})\b)"
_VALUE = re.compile(rf"({_OPENING})(?:({_NUMBER})|({_NOTHING})\b)", re.IGNORECASE)
_PLAIN = re.compile(r" *+(-?\d++(?:\.(\d++))?)(?=$|, [a-z]|;| \| | [a-z_]++[:=])")

_PER = rf"/(?:{TIME}|it|iter|op|step|epoch|batch|sample|token)"
_SPACED_UNIT = rf"(?:{TIME})(?:/\w++)*+|[^\W\d]*+{_PER}|(?:{PREFIX})(?:{COUNTED})?|(?:{OTHER})(?:/s)?|B|bytes|Hz|%"
# A word after a space may start the next name, as in `ms/step=12`, `ms per step: 12` and `min loss: 0.4`.
_NEXT_NAME = r"[\w/]*+[ \t]*+[:=]|\w++ per \w++ ?[:=]|min [^\W\d][\w/]*+ ?[:=]"
UNIT = re.compile(rf"((?:[^\W\d_]|[%/])++)(?<!/)|[ \t]++(?!{_NEXT_NAME})({_SPACED_UNIT})(?![\w/])")
_END = re.compile(r"$|[\s,;)\]}>|\u2502\u2503'\"*\u00b1(\[!]|\.(?!\d)|\+/?-")
_SPREAD = re.compile(r" *(?:\u00b1|\+/?-) *[\d.]++")
_PART = r"(\d++(?:\.\d++)?) ?(hours?|h|min(?:ute)?s?|m|sec(?:ond)?s?|s)(?![a-z/])"
_DURATION = re.compile(rf"(?=\d+ ?[hm]){_PART}(?:,? ?(?:and )?{_PART}){{1,2}}")
_BRACKETED_UNIT = re.compile(rf"() ?[(\[]({_SPACED_UNIT})[)\]]")
_GROUPED = re.compile(r"[-+]?\d{1,3}(?:(?:['\u2019\u00a0\u202f]\d{3})+|(?: \d{3})++(?!\d)(?:[.,]\d+)?)")
# What looks like an end, but goes on with the number.
_GOES_ON = {
    r",\d": "has a comma, which may mark decimals or thousands; print it as 0.91 or 1234",
    r" ?/ ?\d| (?:out )?of \d+(?![\d.]| ?[^\W\d])": "is a fraction; print it as one number",
    r" ?[\u00d7x*] ?10": "has an exponent in another notation; print it as 1.5e-3",
    r" ?(?:min|h) ?\d|[mB]\b(?!/)| (?:thousand|million|billion|days?)\b": "is not a plain number, or has two meanings",
}
_GOING_ON = re.compile("|".join(f"({each})" for each in _GOES_ON))


def read_value(text: str, start: int = 0, name: str = "") -> Value | Unreadable | None:
    """The value at `start`, or None if there is none.

    A time becomes seconds, or the unit that `name` ends with, as in `latency_ms`. Any other unit stays as printed.
    """
    if plain := _PLAIN.match(text, start):  # most values are, and this is several times as quick
        return Value(float(plain[1]), "", 10.0 ** -len(plain[2] or ""), plain.end())
    if not (found := _VALUE.match(text, start)):
        return None
    opening, digits, nothing = found.groups()
    if nothing:
        return Unreadable(nothing, "is not a number")
    begin, end = found.span(2)
    if opening.lstrip().startswith("(") or ("[" in opening and not text.startswith("]", end)):
        return Unreadable(text[found.start() : end + 20].strip(), "is a list, or in brackets; print one plain number")
    if duration := _DURATION.match(text, begin):
        seconds = sum(float(amount) * SECONDS.get(unit, 60.0) for amount, unit in re.findall(_PART, duration[0]))
        return _converted(Value(seconds, "s", 0.0, duration.end()), name)
    if text.startswith("%|", end) and re.match(r"[ #\d\u2588-\u258f]*\| *\d+/", text[end + 2 :]):
        return None  # the share that a progress bar has done
    if grouped := _GROUPED.match(text, begin):
        return Unreadable(grouped[0].strip()[:40], "has its digits in groups; print it as 1234")
    unit, going_on = UNIT.match(text, end) or _BRACKETED_UNIT.match(text, end), _GOING_ON.match(text, end)
    if going_on or not _END.match(text, unit.end() if unit else end):
        shown = text[begin:end] + re.split(r"(?<=.)[^\w.,:/]", text[end : end + 20])[0]
        cause = list(_GOES_ON.values())[(going_on.lastindex or 1) - 1] if going_on else "is not a plain number"
        return Unreadable(shown.strip(" ,.")[:40], cause)

    mantissa, _, exponent = digits.lower().partition("e")
    step = float(f"1e{int(exponent[:5] or 0) - len(mantissa.partition('.')[2])}")
    value = Value(float(digits.replace("\u2212", "-").replace(",", "")), "", step, end)
    if not unit and (spread := _SPREAD.match(text, end)):  # as in `12 +/- 3 ms`
        unit = UNIT.match(text, spread.end())
        unit = None if unit and "%" in unit[0] else unit
    if not unit:
        return value
    value = value._replace(unit=unit[1] or unit[2], end=unit.end())
    if unit[1] and unit.start() == end and (multiple := re.fullmatch(r"[kKMG](/.+)?", unit[1])):
        return _in_unit(value, multiple[1] or "")
    return _converted(value, name)


def _converted(value: Value, name: str) -> Value:
    above, slash, below = value.unit.partition("/")
    if above not in SECONDS:
        return value
    if (named := unit_in_name(name)) in SECONDS:
        return _in_unit(value, named + slash + below)._replace(unit="")
    return _in_unit(value, "s" + slash + below)


def _in_unit(value: Value, unit: str) -> Value:
    number, step = (convert(each, value.unit, unit) or 0.0 for each in (value.number, value.step))
    return Value(number, unit, step, value.end)


def read_match(match: re.Match[str], name: str) -> Value | Unreadable:
    """The value in the first group that a user's `metric_pattern` matched."""
    group = next((index for index, text in enumerate(match.groups(), 1) if text is not None), 0)
    start, end = match.span(group)
    pattern, line = match.re.pattern, match.string
    if end == match.end():
        text = line[start:]  # read on: the group may have stopped short of an exponent, a comma or a unit
    elif (unit := UNIT.match(line, end)) and ("|" in pattern or unit[0].strip() not in pattern.rpartition(")")[2]):
        text = line[start : unit.end()]
    else:
        text = line[start:end]  # no unit, or one that the pattern spells out and so cannot vary
    return read_value(text, name=name) or Unreadable(match[group][:40], "is not a number")
