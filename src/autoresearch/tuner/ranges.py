"""A tunable value in a file, and the literals that may take its place."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

POWER = r"(?:2 ?\*\* ?|1 ?<< ?)"
NUMBER = rf"(?:{POWER}\d{{1,2}}(?!\.?\d)|-?(?:\d+(?:_\d+)*(?:\.(?!\.)\d*)?|\.\d+)(?:[eE][-+]?\d+)?)"
RESOLUTION = 1000  # about how many values of a real range are told apart


def number(text: str) -> float:
    """The value of a literal that matches NUMBER."""
    power = re.match(POWER, text)
    return 2.0 ** int(text[power.end() :]) if power else float(text)


@lru_cache(maxsize=1 << 16)
def canonical(text: str) -> float | str:
    """The same for every spelling of a value, such as 0.001 and 1e-3."""
    return number(text) if re.fullmatch(NUMBER, text) else text


def is_whole(text: str) -> bool:
    """Whether a literal that matches NUMBER has an integer type."""
    return not re.search("[.eE]", text)


def _rounded(value: float, dither: float, low: float, high: float) -> int:
    return min(max(math.floor(value + dither), round(low)), round(high))


@dataclass(frozen=True)
class Range:
    """Numbers, each with a place from 0 at `low` to 1 at `high`."""

    low: float
    high: float
    log: bool = False
    kind: Literal["real", "whole", "power"] = "real"  # power: of two
    prefix: str = ""  # "2**" or "1 << ", where a power is written by its exponent

    def place(self, text: str) -> float:
        value = min(max(number(text), self.low), self.high)
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def literal(self, place: float, dither: float = 0.5) -> str:
        """A `dither` drawn from 0 to 1 rounds at random, so that a short move can still change a small integer."""
        value = self.low * (self.high / self.low) ** place if self.log else self.low + place * (self.high - self.low)
        if self.kind == "power":
            exponent = _rounded(math.log2(value), dither, math.log2(self.low), math.log2(self.high))
            return f"{self.prefix}{exponent}" if self.prefix else str(2**exponent)
        if self.kind == "whole":
            return str(_rounded(value, dither, self.low, self.high))
        spacing = (value * math.log(self.high / self.low) if self.log else self.high - self.low) / RESOLUTION
        value = min(max(round(value, -round(math.log10(spacing))), self.low), self.high)
        # YAML 1.1 takes 1e-05 for a string; with a point it is a float in every language.
        return re.sub(r"^(-?\d+)e", r"\1.0e", repr(value + 0.0))

    def literals(self) -> list[str]:
        return list(dict.fromkeys(self.literal(step / RESOLUTION) for step in range(RESOLUTION + 1)))

    def __contains__(self, text: str) -> bool:
        """Any number will do: the value that a user starts from may lie outside the range."""
        return bool(re.fullmatch(NUMBER, text))

    def __str__(self) -> str:
        scale = " in powers of two" if self.kind == "power" else " log" if self.log else ""
        return f"{self.literal(0)}..{self.literal(1)}{scale}"


@dataclass(frozen=True)
class Choice:
    options: tuple[str, ...]

    def place(self, text: str) -> int:
        return [canonical(option) for option in self.options].index(canonical(text))

    def literals(self) -> list[str]:
        return list(self.options)

    def __contains__(self, text: str) -> bool:
        return canonical(text) in map(canonical, self.options)

    def __str__(self) -> str:
        return " | ".join(self.options)


@dataclass(frozen=True)
class Knob:
    path: str
    line: int
    name: str
    start: int  # where `text` begins in the file, in characters
    text: str  # the value, as it is written
    domain: Range | Choice

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def __str__(self) -> str:
        return f"{self.path}:{self.line} {self.name} = {self.text} ({self.domain})"
