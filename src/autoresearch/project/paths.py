"""Gitignore-style patterns, and what a path's name says about it.

A path is relative to the project, with `/` between its parts. A folder's path is matched with a `/` at its end.
"""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile

from pathspec import GitIgnoreSpec

from autoresearch.errors import UsageError

Matcher = Callable[[str], bool]


def matcher(patterns: Sequence[str]) -> Matcher:
    return _compile(tuple(patterns))


@lru_cache(maxsize=256)
def _compile(patterns: tuple[str, ...]) -> Matcher:
    try:
        spec = GitIgnoreSpec.from_lines(_anchor_dot(pattern) for pattern in patterns)
    except ValueError as error:
        raise UsageError(f'{error}. Write a pattern as in .gitignore, such as "src/*.py".') from None
    # A pattern's wildcards stop at a line break, which a file's name may hold.
    return lambda path: spec.match_file(path.replace("\n", " "))


def _anchor_dot(pattern: str) -> str:
    """People write "./train.py", which git would never match."""
    return re.sub(r"^(!?)\./", r"\1/", "**" if pattern in (".", "./") else pattern)


def edit_matcher(edit: Sequence[str]) -> Matcher:
    """What an agent may change: what `edit` matches, except our own files and git's."""
    matches = matcher(edit)
    return lambda path: matches(path) and not _is_ours(path)


def stem(pattern: str) -> str:
    """The path that a pattern spells out before its first wildcard: "src/nets" for "src/nets/*.py"."""
    parts = _anchor_dot(pattern).strip("/").split("/")
    return "/".join(takewhile(lambda part: not re.search(r"^!|[*?[\\]", part), parts))


def stems(patterns: Sequence[str]) -> set[str]:
    return {stem(pattern) for pattern in patterns} - {""}


def parents(path: str) -> Iterator[str]:
    """The folders that hold a path, innermost first, without the project itself."""
    while path := path.rpartition("/")[0]:
        yield path


def within(path: str, roots: Container[str]) -> bool:
    return path in roots or any(parent in roots for parent in parents(path))


def leads_out(link: str, target: str) -> bool:
    """Whether a link may leave the project. A `..` after a name counts, since that name could be a link too."""
    parts = [part for part in target.split("/") if part not in ("", ".")]
    ups = len(list(takewhile(lambda part: part == "..", parts)))
    return target.startswith("/") or ups > link.count("/") or ".." in parts[ups:]


def printable(path: str) -> str:
    """A name as valid UTF-8, with any other byte written as `\\xe9`."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def listed(paths: Sequence[str]) -> str:
    """A few paths, for a message."""
    more = f" and {len(paths) - 5} more" if len(paths) > 5 else ""
    return ", ".join(printable(path) for path in paths[:5]) + more


def _names(pattern: str) -> Matcher:
    """Matches the last part of a path. These run on every file of a project, so each is one regular expression."""
    compiled = re.compile(pattern, re.VERBOSE | re.DOTALL)
    return lambda path: compiled.fullmatch(path, path.rfind("/", 0, -1) + 1) is not None


def _is_ours(path: str) -> bool:
    parts = path.lower().split("/")  # some file systems ignore case
    return parts == ["autoresearch.toml"] or ".autoresearch" in parts or ".git" in parts


is_source = _names(r"""
    .+\.(py|pyi|pyx|pxd|c|h|cc|cpp|cxx|hh|hpp|cu|cuh|s|S|f|f90|rs|go|zig|java|kt|scala|cs|swift|m|jl|r|R|rb|php|lua
        |js|jsx|mjs|ts|tsx|hs|ml|ex|sh|sql|cmake|mk) | Makefile | CMakeLists\.txt
""")
# Never part of a project, even if git tracks it.
is_tool_metadata = _names(r"""
    \.git/? | \.(autoresearch|hg|svn|jj)/ | __pycache__/ | \.(pytest|mypy|ruff)_cache/
    | \.(ipynb_checkpoints|hypothesis)/ | .+\.py[co] | \.DS_Store | \..+\.sw[op]
""")
# Written by tools alone: an output unless git tracks it.
is_product = _names(r"(wandb|mlruns|lightning_logs|tb_logs|CMakeFiles)/ | .+\.(o|gcda|gcno) | nohup\.out | \.coverage")
# An output if git ignores it.
is_output = _names(r"""
    (.+[_-])?(logs?|outputs?|out|results?|runs|checkpoints?|ckpts?)/
    | (multirun|tensorboard|plots|figures|tmp|temp|htmlcov|build|_build|cmake-build-.+|target|dist|obj)/
    | .+\.(log|out|err|tmp|prof|ckpt|a|d|class) | events\.out\.tfevents\..+
    | (results?|metrics|log)\.(json|jsonl|csv|tsv|txt)
    | (checkpoint|ckpt|best|last|latest|epoch|step)([\W_\d].*)?\.(pt|pth|pkl|npz|h5|keras|safetensors)
""")
# Files in these folders are inputs, even if they are named like outputs.
is_dataset = _names(r"(.+[_-])?(data|datasets?|inputs?)/")
is_secret = _names(r"""
    \.env(\.(?!(example|sample|template|dist)$).+)? | .+\.env | \.(envrc|netrc|npmrc|pypirc|pgpass|git-credentials)
    | id_(rsa|dsa|ecdsa|ed25519) | .+\.(p12|pfx) | (credentials|kaggle|client_secret.*|service[-_]account.*)\.json
    | \.?secrets\.(json|toml|ya?ml) | \.(ssh|aws|gnupg|kube|secrets)/
""")
