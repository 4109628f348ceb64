"""Finds the values of a run's secrets, and masks them in text and in streams of output."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

SHORTEST = 8  # characters; a shorter value could be a part of any other text
MASK = re.compile(r"\[masked [\w-]+\]")
_NAME = r"(?:[a-z\d]+[_-])*(?:api_?key|key|token|secret|passw(?:or)?d|credentials?)(?:[_-][a-z\d]+)*"
_IS_SECRET_NAME = re.compile(_NAME, re.IGNORECASE)
# `MY_KEY=value`, `--api-key value`, `Bearer value`, and the password in an address.
_WRITTEN = re.compile(
    rf"""(?<![\w-])(?:(?P<name>{_NAME}) *[=:] *|--(?P<flag>{_NAME})[= ]+|Bearer +)["']?(?P<value>[^\s"'`;&|)]+)"""
    r"|://[^\s/:@]+:(?P<password>[^\s/@]+)@",
    re.IGNORECASE,
)


class Masker:
    def __init__(self, secrets: Iterable[tuple[str, str]] = ()) -> None:
        """From each secret's name and value."""
        names = {value: name for name, value in secrets if _may_be_secret(value)}
        names |= {json.dumps(value, ensure_ascii=False)[1:-1]: name for value, name in names.items()}
        longest_first = sorted(names, key=len, reverse=True)  # one may hold another
        self._masks = {_bytes(value): _bytes(f"[masked {names[value]}]") for value in longest_first}

    def data(self, data: bytes) -> bytes:
        for value, mask in self._masks.items():
            data = data.replace(value, mask)
        return data

    def text(self, text: str) -> str:
        return self.data(_bytes(text)).decode(errors="surrogatepass") if self._masks else text

    def stream(self) -> Callable[[bytes], bytes]:
        """Masks a stream, piece by piece. An end that may begin a secret waits for the next piece, or an empty one."""
        held = b""

        def mask(piece: bytes) -> bytes:
            nonlocal held
            data = self.data(held + piece)
            cut = min((_start_of(value, data) for value in self._masks if piece), default=len(data))
            held = data[cut:]
            return data[:cut]

        return mask


def is_same_but_for_masks(stored: object, given: object) -> bool:
    if not isinstance(stored, str) or not isinstance(given, str):
        return stored == given
    return bool(re.fullmatch(r"\S+".join(map(re.escape, MASK.split(stored))), given))


def in_environment(environment: Mapping[str, str], key_names: Iterable[str] = ()) -> Iterator[tuple[str, str]]:
    named = set(key_names)
    for name, value in environment.items():
        if name in named or _IS_SECRET_NAME.fullmatch(name):
            yield name, value.strip()
        yield from ((name, each) for _, each in in_text(value) if "://" in value or "Bearer " in value)


def in_text(text: str) -> Iterator[tuple[str, str]]:
    """Those that are written out in a command or a file of variables."""
    for found in _WRITTEN.finditer(text):
        yield found["name"] or found["flag"] or "secret", found["value"] or found["password"]


def _may_be_secret(value: str) -> bool:
    """A number, a path or a variable is not, and nor is a plain word or a name such as `val_loss`."""
    return len(value) >= SHORTEST and not re.fullmatch(r"[\d.]+|[/~$.].*|[a-z]{,12}(?:[_./][a-z]+)*", value, re.DOTALL)


def _start_of(value: bytes, data: bytes) -> int:
    """Where the data ends in the beginning of this value; its length if it does not."""
    place = data.find(value[:1], max(0, len(data) - len(value) + 1))
    while place >= 0 and not value.startswith(data[place:]):
        place = data.find(value[:1], place + 1)
    return len(data) if place < 0 else place


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
