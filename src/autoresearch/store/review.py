"""Whether an edit may be evaluated, judged on the tree that it left, whatever the agent said."""

import os
from collections.abc import Sequence

from autoresearch.model.records import Rejection
from autoresearch.rules.paths import edit_matcher, leads_out, listed, printable
from autoresearch.rules.scope import Triviality, respects_blocks, triviality
from autoresearch.store.files import LINK, MAX_FILE_BYTES
from autoresearch.store.trees import Change, Trees

MAX_CHANGED_FILES = 1_000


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
        if breach := _breach(trees, change):
            return "out_of_scope", f"{printable(change.path)} {breach}."

    kinds = set()
    for change in changes:
        if not (kind := _triviality(trees, change)):
            return None
        kinds.add(kind)
    if "seed" in kinds:
        return "no_change", "Only a random seed changed. Another seed gives another draw, not better code."
    return "no_change", "Only comments or layout changed, so the program is the same."


def _breach(trees: Trees, change: Change) -> str | None:
    before, after = (trees.load(entry) if entry else None for entry in (change.old, change.new))
    if after and after.mode == LINK and leads_out(change.path, os.fsdecode(after.data)):
        return "is a link that leads out of the project"
    if after and len(after.data) > MAX_FILE_BYTES:
        return f"is over the limit of {MAX_FILE_BYTES // 10**6} MB for an edited file"
    if before and not respects_blocks(before.data, after.data if after else b""):
        return "may change only between its EVOLVE-BLOCK-START and EVOLVE-BLOCK-END lines, and those must stay"
    return None


def _triviality(trees: Trees, change: Change) -> Triviality | None:
    path, old, new = change
    if not (old and new) or old.mode != new.mode or old.mode == LINK:
        return None
    return triviality(path, trees.load(old).data, trees.load(new).data)
