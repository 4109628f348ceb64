"""The named values in one JSON object, or in one row of a table."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from autoresearch.metrics.lines import DEEPEST, Reading
from autoresearch.metrics.numbers import Unreadable, Value, read_value

Path = tuple[str, ...]


def json_object(line: str) -> dict[str, Any] | None:
    if not line.lstrip().startswith("{"):
        return None
    try:
        return dict(json.loads(line, parse_int=float))
    except (ValueError, RecursionError):
        return None


def read_record(data: Mapping[str, Any] | list[Any], asked: str) -> Iterator[Reading]:
    """A list of plain numbers, which may be long, is opened only if the `asked` names speak of its items."""
    words = (item for item in data.values() if isinstance(item, str)) if isinstance(data, Mapping) else ()
    before = _valid(" ".join(words))[:300]

    def read(item: Any, names: Path, places: Path) -> Iterator[Reading]:
        is_list = isinstance(item, list) and bool(item)
        has_items = is_list and (not names or isinstance(item[0], dict) or f"{names[-1].lower()}." in asked)
        if len(names) > DEEPEST:
            return
        if isinstance(item, Mapping):
            for key, inner in item.items():
                name = _valid(key.strip())
                yield from read(inner, (*names, name), (*places, name))
        elif has_items:
            for place, (name, inner) in enumerate(
                zip(item_names(item) or map(str, range(len(item))), item, strict=True)
            ):
                yield from read(inner, (*names, name), (*places, str(place)))
        elif names:
            yield Reading(".".join(names), names[-1], _value(item, names[-1]), ".".join(places), before)

    return read(data, (), ())


def item_names(items: list[Any]) -> list[str] | None:
    """The `name` fields, if each item has its own."""
    names = [_valid(each["name"]) for each in items if isinstance(each, dict) and isinstance(each.get("name"), str)]
    return names if len(set(names)) == len(items) else None


def _value(item: Any, name: str) -> Value | Unreadable:
    match item:
        case bool(number) | float(number) | [float(number)]:
            return Value(float(number))
        case str():
            return read_value(_valid(item), name=name) or Unreadable(_valid(item)[:40], "is not a number")
        case list():
            return Unreadable("[...]", f"is a list; name one item, as in {name}.0, or all, as in {name}.*")
    return Unreadable("null", "is not a number")


def _valid(text: str) -> str:
    """JSON can hold a lone surrogate."""
    return text.encode(errors="replace").decode()
