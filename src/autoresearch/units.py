"""Units of measured values: which convert into each other, and how a value is shown in one."""

import re
from functools import lru_cache
from typing import NamedTuple

from autoresearch.text import estimate, number, signed

_SPELLINGS = {
    1e-12: "ps",
    1e-9: "ns nsec nanosecond nanoseconds",
    1e-6: "us \u00b5s \u03bcs usec microsecond microseconds",  # the micro sign, and the Greek mu
    1e-3: "ms msec millisecond milliseconds",
    1.0: "s sec secs second seconds",
    60.0: "min mins minute minutes",
    3600.0: "h hour hours",
}
SECONDS = {unit: seconds for seconds, units in _SPELLINGS.items() for unit in units.split()}
TIME = "|".join(sorted(SECONDS, key=len, reverse=True))
PREFIX = "[kKMGT]i?"
COUNTED = "B|bytes|bits?|bps|b|Hz|FLOP[Ss]?|flops|ops?|elem|items|tok|tokens|req"  # these may have a prefix
_SIZES = {"kilo": "k", "mega": "M", "giga": "G", "tera": "T"}
OTHER = rf"[kmgt]i?b|(?:{'|'.join(_SIZES)})bytes?|[mkM]?[WJ]"
_PREFIXED = re.compile(rf"({PREFIX})?({COUNTED})?")
_IN_NAME = re.compile(rf"[_ (\[]({TIME}|[kmg]i?b|bytes)[)\]]?$")
_SHOWN = {
    "s": {"ps": 1e-12, "ns": 1e-9, "\u00b5s": 1e-6, "ms": 1e-3, "s": 1.0},
    "B": {"B": 1.0, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12},
}


class Unit(NamedTuple):
    scale: float
    base: str


@lru_cache(256)
def parse_unit(text: str) -> Unit:
    """ "ms/op" is 0.001 of "s/op". One that is not known is its own base."""
    above, slash, below = text.partition("/")
    top, bottom = _simple(above), _simple(below)
    return Unit(top.scale / bottom.scale, top.base + slash + bottom.base)


def _simple(text: str) -> Unit:
    if text in SECONDS:
        return Unit(SECONDS[text], "s")
    if found := re.fullmatch(r"([kmgt])(i?)b", text):
        text = f"{found[1].upper()}{found[2]}B"
    elif text[:4] in _SIZES and text[4:] in ("byte", "bytes"):
        text = f"{_SIZES[text[:4]]}B"
    elif found := re.fullmatch(r"([mkM]?)([WJ])", text):
        return Unit({"m": 1e-3, "": 1.0, "k": 1e3, "M": 1e6}[found[1]], found[2])
    if not (found := _PREFIXED.fullmatch(text)):
        return Unit(1.0, text)
    prefix, base = found[1] or " ", found[2] or ""
    return Unit(
        (1024.0 if "i" in prefix else 1e3) ** " KMGT".index(prefix[0].upper()), "B" if base == "bytes" else base
    )


def convert(value: float, old: str, new: str) -> float | None:
    """None if they measure different things."""
    if old == new:
        return value
    before, after = parse_unit(old), parse_unit(new)
    # Rounded, so that 900 ns is exactly 9e-07 s.
    return float(f"{value * before.scale / after.scale:.15g}") if before.base == after.base else None


def completed(short: str, unit: str) -> str:
    """A bound's unit, filled in from the value's: `G` for bytes is `GB`, and `ns` may be `ns/op`."""
    above, slash, below = unit.partition("/")
    short += _simple(above).base if re.fullmatch(PREFIX, short) else ""
    return short if "/" in short else short + slash + below


def unit_in_name(name: str) -> str:
    """As in `latency_ms` and `vram_mb`. `time_min` is more often a minimum."""
    found = _IN_NAME.search(name.lower())
    unit = found[1] if found and found[1] != "min" else ""
    return unit if unit in SECONDS or unit == "bytes" else unit.upper().replace("I", "i")


def fitting(value: float, unit: str) -> tuple[float, str]:
    """The unit in which a time or a number of bytes reads best, and the factor that turns it into that."""
    above, slash, below = unit.partition("/")
    scale, base = _simple(above)
    if base not in _SHOWN or not value or (base == "B" and above != "B"):
        return 1.0, unit
    names = list(_SHOWN[base])
    name = next((each for each in reversed(names) if abs(value) * scale >= _SHOWN[base][each]), names[0])
    return scale / _SHOWN[base][name], name + slash + below


def quantity(value: float | None, unit: str, digits: int | None = None) -> str:
    """Such as "873.5 ns"."""
    if value is None or not unit:
        return number(value, digits or 6)
    factor, name = fitting(value, unit)
    return _joined(number(value * factor, digits or 4), name)


def signed_quantity(value: float, unit: str) -> str:
    factor, name = fitting(value, unit)
    return _joined(signed(value * factor), name)


def estimated_quantity(value: float, low: float | None, high: float | None, unit: str) -> tuple[str, str]:
    """A value and its interval ("" if it has none), both in the unit that fits the value."""
    factor, name = fitting(value or high or 0.0, unit)
    shown, interval = estimate(value * factor, low and low * factor, high and high * factor)
    return (_joined(shown, name), _joined(interval, name)) if interval else (quantity(value, unit), "")


def _joined(digits: str, unit: str) -> str:
    return digits + (unit if unit in ("", "%", "x") or unit.startswith("/") else f" {unit}")
