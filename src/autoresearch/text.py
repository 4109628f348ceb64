"""Text and numbers as prompts and views show them."""

import math
import re
from collections.abc import Iterable, Sequence

_ESCAPE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]"
# Besides control characters: bidirectional overrides, and code points that UTF-8 or XML cannot hold.
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
_UNSAFE = re.compile(f"{_ESCAPE}|{_CONTROL}")
_PART = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def plain(text: str) -> str:
    """The text without terminal escapes and control characters. A carriage return ends a line."""
    return _UNSAFE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def visible(code: str) -> str:
    """Code with its control characters spelt out. Dropping escape sequences would let an edit hide code in one."""
    return re.sub(_CONTROL, lambda found: ascii(found[0])[1:-1], code.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(plain(text[: 8 * limit]).split())
    return line if len(line) <= limit else line[: limit - 3].rstrip() + "..."


def title(explanation: str) -> str:
    """The first line of an explanation that has words in it, without Markdown's heading and bold marks."""
    first = next((line for line in plain(explanation[:2000]).splitlines() if re.search(r"\w", line)), "")
    return one_line(re.sub(r"^\s*#+\s+|^\s*\*\*(.+?)\*\*", r"\1", first), 160)


def shorten(text: str, limit: int) -> str:
    """The head and the tail of a long text."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[{len(text) - limit:,} characters left out]\n{text[-(limit // 2) :]}"


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that nothing in the text can close."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return "\n".join([fence + language, text.removesuffix("\n"), fence])


def sentence(text: str) -> str:
    text = one_line(text, 1000)
    first = text[:1] if re.match(r"\w+\.\w", text) else text[:1].upper()  # a setting's or a file's name keeps its case
    return text and first + text[1:] + ("" if text.endswith((".", "!", "?")) else ".")


def number(value: float | None, digits: int = 6) -> str:
    if value is None:
        return ""
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value + 0.0:.{digits}g}"


def aligned(values: Sequence[float | None]) -> list[str]:
    """For a column: as many decimals in each as the longest has, where that keeps them short."""
    texts = [*map(number, values)]
    decimals = max((len(text.partition(".")[2]) for text in texts), default=0)
    padded = ["" if value is None else f"{value:z.{decimals}f}" for value in values]
    return texts if any("e" in text for text in texts) or any(len(text) > 10 for text in padded) else padded


def signed(value: float) -> str:
    return ("+" if value > 0 else "") + number(value, 3)


def estimate(value: float, low: float | None, high: float | None) -> tuple[str, str]:
    """A value and its interval ("" if it has none), with no more digits than the interval supports."""
    if low is None or high is None or math.isclose(low, high):
        return number(value), ""
    decimals = max(0, 1 - math.floor(math.log10(min(high - low, 10))))
    if decimals > 8 or abs(value) >= 1e12:
        return number(value, 9), f"{number(low, 9)} to {number(high, 9)}"
    return f"{value:z.{decimals}f}", f"{low:z.{decimals}f} to {high:z.{decimals}f}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${max(amount, 1e-6):.6f}".rstrip("0") if 0 < amount < 0.005 else f"${amount:,.2f}"


def spend(known: float, partly_unknown: bool) -> str:
    if not partly_unknown:
        return dollars(known)
    return f"at least {dollars(known)}" if known else "unknown"


def total(costs: Iterable[float | None], per: int = 1) -> str:
    costs = list(costs)
    return spend(sum(cost or 0.0 for cost in costs) / per, None in costs)


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}" + ("" if amount == 1 else "s")


def numbers(values: Sequence[int], most: int = 5) -> str:
    """Such as "3, 5" or "1, 2, 4, 5, 7 and 12 more"."""
    return ", ".join(map(str, values[:most])) + (f" and {len(values) - most} more" if len(values) > most else "")


def size(amount: int) -> str:
    """Of a file, from its bytes."""
    power = min(4, (len(str(amount)) - 1) // 3)
    scaled, unit = amount / 1000**power, ("B", "kB", "MB", "GB", "TB")[power]
    return f"{scaled:.1f} {unit}" if power and scaled < 10 else f"{scaled:.0f} {unit}"


def parse_duration(text: str) -> float:
    """Seconds in "90", "90s", "5m" or "1h30m"."""
    text = re.sub(r"(?<![a-z])(s)ec(?:ond)?s?|(m)in(?:ute)?s?|(h)(?:ou)?rs?", r"\1\2\3", text.strip().lower())
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not re.fullmatch(f"({_PART})+", text):
        raise ValueError(f'"{text}" is not a duration; write seconds, or "90s", "5m", "1h30m"')
    return sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_PART, text))


def format_duration(seconds: float) -> str:
    if math.isinf(seconds):
        return "none"
    if seconds < 59.5:
        return f"{seconds:.2g}s" if seconds < 10 else f"{seconds:.0f}s"
    hours, rest = divmod(round(seconds), 3600)
    minutes, rest = divmod(rest, 60)
    if hours:
        return f"{hours}h{minutes:02}m" if minutes else f"{hours}h"
    return f"{minutes}m{rest:02}s" if rest else f"{minutes}m"
