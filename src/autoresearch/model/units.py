"""Durations as people write them."""

import math
import re

_PART = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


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
