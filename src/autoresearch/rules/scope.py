"""What an edit to one file amounts to. In any doubt a change is real: the price is one evaluation, not a lost idea."""

import ast
import re
import warnings
from pathlib import PurePosixPath
from typing import Literal

Triviality = Literal["comments", "seed"]

_MARKER = re.compile(rb"\s*(?:#+|//|/\*|--|%|;+|!|<!--|\(\*)\s*EVOLVE-BLOCK-(START|END)\b")
# Comments that some program reads: a shebang, script metadata, a linter's switch, a compiler's or a scheduler's hint.
_DIRECTIVE = re.compile(
    r"""(\#|//|/\*)(!|[A-Z$]+\b(?<!TODO)(?<!NOTE)\ -|\w+:\w
    | \s*(///|@|\+build|line\ |export\ |noqa|nosec|nolint|fall\w*[ -]?thr|clang-format|shellcheck|yamllint
        | (type|pragma|cython|distutils|ruff|flake8|pylint|pyright|mypy|fmt|isort|numba)\s*:)).*""",
    re.VERBOSE | re.IGNORECASE,
)
_SEED = (
    r"(?:(?:random|rand|rng|global|base|default|manual|torch|numpy|np|data|split|shuffle|init|model|train)[_-]?)?seed"
)
_SEED_NAME = re.compile(rf"(--|autoresearch_)?({_SEED}|random_state)", re.IGNORECASE)
_SEEDERS = {"manual_seed_all", "set_seed", "seed_everything", "default_rng", "RandomState", "Random", "PRNGKey"}
_SEED_LINE = re.compile(rf'^([\w \t"]*\b{_SEED}"?[ \t]*[:= ][ \t]*|[ \t]*srand\()\d+(?=\)?[,;]?$)', re.I | re.M)

_C_TOKEN = re.compile(
    r"""(?P<comment>[ \t]*(//[^\n]*|/\*.*?\*/))|"(\\.|[^"\\])*"|'(\\.\w*|[^'\\\n]\w*)'|`[^`]*`""", re.DOTALL
)
# Raw and block strings, nested comments, a comment that a backslash continues, digit separators and cgo.
_C_UNSURE = re.compile(r'''[rR]\#*"|"""|/\*((?!\*/).)*/\*|//[^\n]*\\\s*\n|\d'\w|import\s+"C"''', re.DOTALL)
_HASH_LINE = re.compile(r"""((?:[^"'#\\`]|(?<=\S)#|(?<!\w)"[^"\\]*"|(?<!\w)'[^']*')*)(#.*)?""")
# Block strings, here-documents and the shell's nested quoting: a `#` inside them is text.
_HASH_UNSURE = re.compile(r"""(^|\s)[|>][-+\d]*\s*(#.*)?$|<<|'''|\"\"\"|\$\{[^}]*\s|"[^"\n]*\$\(""", re.MULTILINE)
_C_LIKE = {".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".cu", ".cuh", ".java", ".rs", ".go"}
_HASH_LIKE = {".yaml", ".yml", ".toml", ".sh"}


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
    before, after = (data.decode("latin-1") for data in (old, new))  # one character for each byte, in any encoding
    if _directives(before) != _directives(after):
        return None
    suffix = PurePosixPath(path).suffix
    if suffix == ".py":
        was, now = _python(old), _python(new)
    else:
        was, now = _other(suffix, before), _other(suffix, after)
    if not was or not now:
        return None
    return "comments" if was[0] == now[0] else "seed" if was[1] == now[1] else None


def _directives(text: str) -> list[str]:
    """Each with its line's code, since one that moves to another line is a change."""
    script_metadata = re.findall(r"^# /// \w+\s.*?^# ///", text, re.MULTILINE | re.DOTALL)
    lines = [
        (line[: found.start()].strip(), found[0].rstrip())
        for line in text.splitlines()
        if (found := _DIRECTIVE.search(line)) and "tune:" not in found[0][:8]
    ]
    return [*script_metadata, *map("".join, lines)]


def _python(source: bytes) -> tuple[str, str] | None:
    """The program, and the program with its seeds blanked. A docstring is code: prompts and `--help` use them."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        program = ast.dump(tree)
        for node in ast.walk(tree):
            for value in _seeds(node):
                if isinstance(value, ast.Constant) and type(value.value) is int:
                    value.value = 0
        return program, ast.dump(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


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


def _other(suffix: str, text: str) -> tuple[str, str] | None:
    """The same for the other languages that we know."""
    if suffix in _C_LIKE and not _C_UNSURE.search(text):
        code = _without_c_comments(text)
    elif suffix in _HASH_LIKE and not _HASH_UNSURE.search(text):
        code = _without_hash_comments(text)
    else:
        code = text if suffix == ".json" else None
    return None if code is None else (code, _SEED_LINE.sub(r"\1", code))


def _without_c_comments(text: str) -> str:
    """Strings are set aside first, so that tidying the lines cannot reach inside one."""

    def rewrite(token: re.Match[str]) -> str:
        if not token["comment"]:
            return repr(token[0])
        return " /* */ " if "\n" in token[0] and text[token.end() :].partition("\n")[0].strip() else " "

    code = re.sub(r"[ \t\r]+$", "", _C_TOKEN.sub(rewrite, text), flags=re.MULTILINE)
    return re.sub(r"(?<![\\\n])\n+", "\n", code).strip("\n")  # a blank line after a backslash ends a macro


def _without_hash_comments(text: str) -> str | None:
    code = []
    for line in text.rstrip("\n").split("\n"):
        if not (parts := _HASH_LINE.fullmatch(line)):
            return None  # a string may go on to the next line
        if parts[1].strip() or not parts[2]:
            code.append(parts[1].rstrip(" \t"))
    return "\n".join(code)
