"""Whether an edit may be evaluated, judged by the resulting tree and not by the agent's account of it."""

import ast
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Literal

from autoresearch.journal.records import Rejection
from autoresearch.project.files import LINK, MAX_FILE_BYTES
from autoresearch.project.paths import edit_matcher, leads_out, listed, printable
from autoresearch.project.trees import Change, Trees

Triviality = Literal["comments", "seed"]

_MARKER = re.compile(rb"\s*(?:#+|//|/\*|--|%|;+|!|<!--|\(\*)\s*EVOLVE-BLOCK-(START|END)\b")
# Comments that some program reads: a shebang, script metadata, a linter's switch, a compiler's or a scheduler's hint.
_DIRECTIVE = re.compile(
    r"""//[/!] | (\#|//|/\*) (
        ! | (SBATCH|PBS|BSUB|line|export|extern)\b | (?!tune:)\w+:\w
        | \s*(///|@|\+build|noqa|nosec|nolint|NOLINT|[Ff]all\w*[ -]?thr|FALL|clang-format|shellcheck|yamllint
            | (type|pragma|cython|distutils|ruff|flake8|pylint|pyright|mypy|fmt|isort):))""",
    re.VERBOSE,
)
_SEED = r"(?:(?:random|rand|rng|global|base|manual|torch|numpy|np|data|split|shuffle|init|model|train)[_-]?)?seed"
_SEED_NAME = re.compile(rf"(--|autoresearch_)?({_SEED}|random_state)", re.IGNORECASE)
_SEEDERS = {"manual_seed_all", "set_seed", "seed_everything", "default_rng", "RandomState", "Random", "PRNGKey"}
_SEED_LINE = re.compile(
    rf'^([ \t]*(?:(?:\w+ )*"?{_SEED}"? *[:=] *|#define {_SEED} +|srand\())\d+(?=\)?[,;]?\r?$)', re.I | re.MULTILINE
)
MAX_CHANGED_FILES = 1_000
BLOCK_RULE = "may change only between its EVOLVE-BLOCK-START and EVOLVE-BLOCK-END lines, and those must stay"
_MAX_CHARACTERS = 100_000  # Pygments takes about half a second for this many
_LEXERS = {
    **dict.fromkeys((".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".cu", ".cuh"), "cpp"),
    **{".java": "java", ".rs": "rust", ".go": "go", ".yaml": "yaml", ".yml": "yaml", ".toml": "toml", ".sh": "bash"},
}
# Raw and block strings, nested or unclosed comments, a backslash beside a comment, digit separators and cgo.
_C_DOUBT = re.compile(
    r"""(?<!["\w\\])(u8|[uULbc])?[rR]\#*" | "{3} | /\*((?!\*/).)*(/\*|\Z) | //[^\n]*\\\s*\n | \\\s*/[/*] | \d'\w
    | import\s+"C"[^"]""",
    re.DOTALL | re.VERBOSE,
)
# Block strings, here-documents, continued lines, and the shell's nested quoting and arithmetic.
_HASH_DOUBT = re.compile(
    r"""(^|\s)[|>][-+\d]*\s*(#.*)?$|<<|\\$|'{3}|"{3}|\$'|\$\{[^}]*\s|"[^"\n]*\$\(|\(\([^)]*\s#""", re.MULTILINE
)
_COMMENT = "\0"  # stands for a comment until the lines are tidied


def respects_blocks(old: bytes, new: bytes) -> bool:
    """Whether only lines between EVOLVE-BLOCK markers changed. In a file with none, any line may."""
    frozen = _outside_blocks(old)
    return not any(map(_MARKER.match, frozen)) or frozen == _outside_blocks(new)


def _outside_blocks(data: bytes) -> list[bytes]:
    lines, inside = [], False
    for line in data.removeprefix(b"\xef\xbb\xbf").rstrip().splitlines():
        if marker := _MARKER.match(line):
            inside = marker[1] == b"START"
        if marker or not inside:
            lines.append(line)
    return lines


def triviality(path: str, old: bytes, new: bytes) -> Triviality | None:
    """Why two versions of a file are the same program, if they surely are."""
    before, after = (data.decode(errors="surrogateescape") for data in (old, new))  # loses no byte, in any encoding
    if _directives(before) != _directives(after):
        return None
    suffix = PurePosixPath(path).suffix
    if suffix == ".py":
        return _python_triviality(old, new)
    was, now = (text if suffix == ".json" else without_comments(suffix, text) for text in (before, after))
    if was is None or now is None:
        return None
    return "comments" if was == now else "seed" if _SEED_LINE.sub(r"\1", was) == _SEED_LINE.sub(r"\1", now) else None


def _directives(text: str) -> list[str]:
    """The lines that hold a directive. They are kept whole, since moving a directive to other code is a change."""
    script_metadata = re.findall(r"^# /// \w+\s.*?^# ///", text, re.MULTILINE | re.DOTALL)
    return [*script_metadata, *filter(_DIRECTIVE.search, text.split("\n"))]


def parse_python(source: str | bytes) -> ast.Module | None:
    """None if it cannot be parsed: it may be broken, or written for a newer Python than ours."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about the user's code, such as a stray backslash
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _python_triviality(old: bytes, new: bytes) -> Triviality | None:
    """Walks both syntax trees in step. A docstring is code: prompts and `--help` are made from them."""
    before, after = parse_python(old), parse_python(new)
    if not before or not after:
        return None
    found: Triviality = "comments"
    seeds: set[ast.expr | None] = set()
    for was, now in zip(ast.walk(before), ast.walk(after), strict=True):
        seeds.update(_seeds(was))
        if _shape(was) != _shape(now):
            if was not in seeds or not all(type(getattr(node, "value", None)) is int for node in (was, now)):
                return None
            found = "seed"
    return found


def _shape(value: object, *, top: bool = True) -> object:
    """A node without what is inside its children. The types tell 1 from 1.0 and True."""
    if isinstance(value, ast.AST):
        return top and (type(value), [_shape(field, top=False) for _, field in ast.iter_fields(value)])
    return [_shape(each, top=False) for each in value] if isinstance(value, list) else (type(value), value)


def _seeds(node: ast.AST) -> list[ast.expr | None]:
    """The expressions that this node uses as a random seed."""
    match node:
        case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=value):
            return [value] if _is_seed(target) else []
        case ast.keyword(arg=str(name), value=value):
            return [value] if _SEED_NAME.fullmatch(name) else []
        case ast.Dict(keys=keys, values=values):
            return [value for key, value in zip(keys, values, strict=True) if _is_seed(key)]
        case ast.arguments():
            positional = zip(reversed(node.args), reversed(node.defaults), strict=False)
            pairs = [*positional, *zip(node.kwonlyargs, node.kw_defaults, strict=True)]
            return [default for argument, default in pairs if _SEED_NAME.fullmatch(argument.arg)]
        case ast.Call(func=function, args=[first]) if _is_seed(function) or _name(function) in _SEEDERS:
            return [first]
        case ast.Call(func=function, args=[first, *rest]) if _is_seed(first):
            defaults = [each.value for each in node.keywords if each.arg == "default"]
            return [*rest, *defaults] if _name(function) in ("get", "getenv", "add_argument") else []
    return []


def _name(node: ast.AST | None) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(value=str(name)):
            return name
    return ""


def _is_seed(node: ast.AST | None) -> bool:
    return _SEED_NAME.fullmatch(_name(node)) is not None


def review(trees: Trees, old: str, new: str, edit: Sequence[str]) -> tuple[Rejection, str] | None:
    """Why the edit is refused, in words for the agent; None if it may run."""
    changes = list(trees.changes(old, new))
    may_edit = edit_matcher(edit)
    if not changes:
        return "no_change", f"No file was changed. The files that may change: {', '.join(edit)}."
    if len(changes) > MAX_CHANGED_FILES:
        return "out_of_scope", f"The edit changes {len(changes):,} files, and the limit is {MAX_CHANGED_FILES:,}."
    if outside := [change.path for change in changes if not may_edit(change.path)]:
        return "out_of_scope", f"The edit changes {listed(outside)}, but only these may change: {', '.join(edit)}."
    for change in changes:
        if violation := _violation(trees, change):
            return "out_of_scope", f"{printable(change.path)} {violation}."

    kinds = set()
    for change in changes:
        if not (kind := _change_triviality(trees, change)):
            return None
        kinds.add(kind)
    if "seed" in kinds:
        return "no_change", "Only a random seed changed. Another seed gives another draw, not better code."
    return "no_change", "Only comments or layout changed, so the program is the same."


def slips(trees: Trees, old: str, new: str, edit: Sequence[str]) -> dict[str, str]:
    """The paths whose changes `review` would refuse, each with the reason."""
    may_edit = edit_matcher(edit)
    reasons = {
        change.path: _violation(trees, change) if may_edit(change.path) else "may not be changed"
        for change in trees.changes(old, new)
    }
    return {path: reason for path, reason in reasons.items() if reason}


def _violation(trees: Trees, change: Change) -> str | None:
    before, after = (trees.load(entry) if entry else None for entry in (change.old, change.new))
    if after and after.mode == LINK and leads_out(change.path, os.fsdecode(after.data)):
        return "is a link that leads out of the project"
    if after and len(after.data) > MAX_FILE_BYTES:
        return f"is over the limit of {MAX_FILE_BYTES // 10**6} MB for an edited file"
    if before and not respects_blocks(before.data, after.data if after else b""):
        return BLOCK_RULE
    return None


def _change_triviality(trees: Trees, change: Change) -> Triviality | None:
    path, old, new = change
    if not (old and new) or old.mode != new.mode or old.mode == LINK:
        return None
    return triviality(path, trees.load(old).data, trees.load(new).data)


def without_comments(suffix: str, text: str) -> str | None:
    """A form in which to compare two versions of a file. None for an unknown language, and in any doubt."""
    language = _LEXERS.get(suffix)
    if language != "bash":  # to a shell, a carriage return is part of a word
        text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if not language or len(text) > _MAX_CHARACTERS or "\r" in text or _COMMENT in text:
        return None
    uses_hash = language in ("yaml", "toml", "bash")
    if (_HASH_DOUBT if uses_hash else _C_DOUBT).search(text) or (code := _lex(language, text + "\n")) is None:
        return None
    if uses_hash and re.search(f"[^ \t\n]{_COMMENT}", code):  # the shell lexer finds a comment in `$a#b`
        return None
    code = re.sub(f"^[ \t]*{_COMMENT}[ \t{_COMMENT}]*\n", "", code, flags=re.MULTILINE)
    code = re.sub(f"(?<![ \t])[ \t]*{_COMMENT}+", " ", code)
    code = re.sub(r"(?<![\\ \t])[ \t]+$", "", code, flags=re.MULTILINE)
    # Blank lines count in YAML's strings, and in C after a backslash, where one ends a macro.
    return code.rstrip("\n") if uses_hash else re.sub(r"(?<![\\\n])\n+", "\n", code).strip("\n")


def _lex(language: str, text: str) -> str | None:
    """The text with a placeholder for each comment, and each string on one line so that tidying cannot change it."""
    from pygments.lexers import get_lexer_by_name
    from pygments.token import Comment, Error, String

    pieces = []
    for _, kind, piece in get_lexer_by_name(language).get_tokens_unprocessed(text):
        # The lexers see no strings in a preprocessor line, and miss a closing backtick after a `#`.
        may_be_in_string = kind is Comment.Preproc and (piece.count('"') % 2 or re.search(r"""'|\\\"""", piece))
        if kind in (Error, String.Backtick) or may_be_in_string:
            return None
        if kind in (Comment.Single, Comment.Multiline):
            pieces.append(_COMMENT + "\n" * (kind is Comment.Single and piece.endswith("\n")))
        else:
            pieces.append(repr(piece) if kind in String else piece)
    return "".join(pieces)
