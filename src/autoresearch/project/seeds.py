"""Varying the seeds that a program fixes. The code only suggests where they are: runs show whether they matter."""

import ast
import random
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from autoresearch.journal.records import Reseed
from autoresearch.project.files import File
from autoresearch.project.paths import is_source
from autoresearch.project.trees import Trees

_GLOBAL_CALL = re.compile(
    r"(.*\.)?((random|rng|env)\.seed|(manual|set|setup)_(random_|global_)?seed(_all)?|seed_everything|PRNGKey|random\.key)"
)
_LOCAL_CALL = re.compile(r"(.*\.)?(default_rng|RandomState|Random|SeedSequence|PCG64|MT19937|Philox|\w+\.seed)")
_KEYWORDS = ("seed", "random_state", "random_seed", "rng")
_DATA_SPLIT = re.compile("split|fold", re.IGNORECASE)  # its seed is part of the task, and no luck of the program's
# For other languages, config files and the command line. The group is the number, or a variable.
_GLOBAL_LITERAL = re.compile(rb"\b(?:srand(?:48|om)?|set\.seed|Random\.seed!|rand\.Seed)\(\s*([\w.]+)\s*\)")
_LOCAL_LITERAL = re.compile(
    rb"""(?: \b(?:seed_from_u64|NewSource|new\ Random|mt19937(?:_64)?(?:\ \w+)?)[({]
           | (?:\b|-)(?:(?:random|rng|manual|global)[_-])?seed"?(?:\ *[:=]|\ ) ) \ *(\d+)\b(?!\.\d)""",
    re.IGNORECASE | re.VERBOSE,
)
_CONFIGS = (".yaml", ".yml", ".toml", ".json", ".ini", ".cfg")
_RANDOMNESS = re.compile(
    r"AUTORESEARCH_SEED|\b(?:u?rand(?:om\w*|n|int|perm)?|rng|thread_rng|shuffle|torch|tensorflow|keras|sklearn)\b", re.I
)
# Wraps a Python expression. A seed that comes from ours is left alone, since a scorer may rely on getting the same.
_SHIFT = (
    b'(lambda s, ours=__import__("os").environ["AUTORESEARCH_SEED"]: '
    b"(s + %d) %% 2**31 if type(s) is int and abs(s - int(ours)) > 65536 "
    b'else s + "%d" if type(s) is str and ours not in s else s)('
)


class _Seed(NamedTuple):
    start: int  # in bytes
    end: int
    is_global: bool
    is_python: bool


def source_code(trees: Trees, tree: str, command: str) -> str:
    """The command and every source file, as one text to look for hints in."""
    return "\n".join([command, *(text for path, text in trees.texts(tree) if is_source(path))])


def fixed_seeds(trees: Trees, tree: str, command: str, reseed: Reseed) -> list[bytes]:
    """The seeds that `reseed` would vary, as they are written."""
    sources = [(file.data, seeds) for file, seeds in _seeds_in(trees, tree).values()]
    sources.append((command.encode(), [*_literals(command.encode())]))
    return [data[seed.start : seed.end] for data, seeds in sources for seed in seeds if _is_varied(seed, reseed)]


def reseeded_tree(trees: Trees, tree: str, reseed: Reseed, seed: int) -> str:
    if reseed == "none":
        return tree
    files = {
        path: File(file.mode, _shifted(file.data, seeds, reseed, seed))
        for path, (file, seeds) in _seeds_in(trees, tree).items()
    }
    return trees.update(tree, files, files.__getitem__)


def reseeded_command(command: str, reseed: Reseed, seed: int) -> str:
    return _shifted(command.encode(), [*_literals(command.encode())], reseed, seed).decode()


def mentions_randomness(text: str) -> bool:
    return _RANDOMNESS.search(text) is not None


def _is_varied(seed: _Seed, reseed: Reseed) -> bool:
    return reseed == "all" or (reseed == "global" and seed.is_global)


def _shifted(data: bytes, seeds: list[_Seed], reseed: Reseed, seed: int) -> bytes:
    """Every seed moves by the same amount, so those that were equal stay equal, and the others stay apart."""
    shift, changes = random.Random(f"shift {seed}").randrange(2**30), []
    for start, end, _, is_python in (each for each in seeds if _is_varied(each, reseed)):
        if is_python:
            changes += [(start, start, _SHIFT % (shift, shift)), (end, end, b")")]
        elif data[start:end].isdigit():
            changes.append((start, end, b"%d" % ((int(data[start:end]) + shift) % 2**31)))
        elif b"AUTORESEARCH_SEED" not in data:
            changes.append((start, start, b"%d + " % shift))
    for start, end, text in sorted(changes, reverse=True):
        data = data[:start] + text + data[end:]
    return data


@lru_cache(4)
def _seeds_in(trees: Trees, tree: str) -> dict[str, tuple[File, list[_Seed]]]:
    found = {}
    for path, text in trees.texts(tree):
        if (is_source(path) or path.endswith(_CONFIGS)) and path != "autoresearch.toml":
            suspect = re.search("seed|rand|rng|mt19937|pcg|philox", text, re.IGNORECASE)
            seeds = [*(_expressions if path.endswith(".py") else _literals)(text.encode())] if suspect else []
            if seeds and (file := trees.file(tree, path)):
                found[path] = file, seeds
    return found


def _literals(data: bytes) -> Iterator[_Seed]:
    for pattern in _GLOBAL_LITERAL, _LOCAL_LITERAL:
        yield from (_Seed(*match.span(1), pattern is _GLOBAL_LITERAL, False) for match in pattern.finditer(data))


def _expressions(data: bytes) -> Iterator[_Seed]:
    """The arguments that seed a generator, wherever their values come from: a constant, a flag or a config file."""
    source = data.removeprefix(b"\xef\xbb\xbf")
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = [*ast.walk(ast.parse(source))]
    except (SyntaxError, ValueError, RecursionError):  # it may be written for a newer Python than ours
        yield from _literals(data)
        return
    starts = [*accumulate(map(len, source.splitlines(keepends=True)), initial=len(data) - len(source))]
    # Inside an f-string, the quotes that we add could end the string.
    quoted = {inner for node in nodes if isinstance(node, ast.JoinedStr) for inner in ast.walk(node)}
    for node in nodes:
        for value, is_global in () if node in quoted else _seed_arguments(node, b"random import" in source):
            if not isinstance(value, ast.Starred) and value.end_lineno and value.end_col_offset:
                start, end = starts[value.lineno - 1], starts[value.end_lineno - 1]
                start, end = start + value.col_offset, end + value.end_col_offset
                if b"AUTORESEARCH_SEED" not in data[start:end]:
                    yield _Seed(start, end, is_global, True)


def _seed_arguments(node: ast.AST, imports_names: bool) -> Iterator[tuple[ast.expr, bool]]:
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        yield from ((value, False) for key, value in pairs if isinstance(key, ast.Constant) and key.value in _KEYWORDS)
    elif isinstance(node, ast.Call) and not _DATA_SPLIT.search(name := _dotted(node.func)):
        is_global = bool(_GLOBAL_CALL.fullmatch(name)) or (name == "seed" and imports_names)
        positional = node.args[:1] if is_global or _LOCAL_CALL.fullmatch(name) else []
        keywords = (*_KEYWORDS, "a", "x") if is_global or _LOCAL_CALL.fullmatch(name) else _KEYWORDS  # as in `random`
        named = [each.value for each in node.keywords if each.arg in keywords]
        yield from ((value, is_global) for value in positional + named)


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else "_"
