"""Notices a large block of data in an edit: work done off the budget, or stored answers, can arrive that way."""

import re

from autoresearch.project.trees import Trees

LARGE = 2_000  # bytes
_LITERAL = rb"""(?:[-+]?\.?\d[\w.+-]*+|"[^"\n]{0,60}+"|'[^'\n]{0,60}+')"""
# A long list of literals, or text such as base64 and hexadecimal.
_DATA = re.compile(
    rb"(?<![\w.])(?:%b[\s,:;()\[\]{}]++){16,}+|(?<![\w+/=\\])[\w+/=\\]{60,}+|(?<!\S)\S{160,}+" % _LITERAL
)
_LEAST_VARIETY = 3  # distinct characters, so that a comment's ruler does not count


def embedded_data(trees: Trees, old: str, new: str) -> int:
    """How many bytes of data the new tree adds; 0 unless they are many. It is pointed out, and decides nothing."""
    found = 0
    for _, before, after in trees.changes(old, new):
        if not after:
            continue
        if (file := trees.load(after)).is_binary:
            found += len(file.data)
            continue
        known = set(trees.load(before).data.splitlines()) if before else set()
        added = b"\n".join(line for line in file.data.splitlines() if line not in known)
        found += sum(len(block) for block in _DATA.findall(added + b"\n") if len(set(block)) >= _LEAST_VARIETY)
    return found if found >= LARGE else 0
