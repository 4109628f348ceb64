"""Source text without its comments, by Pygments' lexers.

They are made for highlighting, and take some code for a comment. A file where that could happen gets no answer.
"""

import re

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
