"""A note from the user, to a run that may or may not have a process."""

from contextlib import closing, suppress

from autoresearch.model.errors import UsageError
from autoresearch.model.text import plain
from autoresearch.store.inbox import Inbox
from autoresearch.store.journal import Journal, RunBusy
from autoresearch.store.runs import RunFolder

MAX_CHARACTERS = 4000


def steer(folder: RunFolder, text: str) -> None:
    text = plain(text).strip()
    if not 0 < len(text) <= MAX_CHARACTERS:
        raise UsageError(f"A note takes 1 to {MAX_CHARACTERS:,} characters, since it goes into every later prompt.")
    inbox = Inbox(folder.path)
    inbox.leave_note(text)
    with suppress(RunBusy), closing(Journal(folder.journal)) as journal:  # a busy run's own process delivers it
        inbox.deliver(journal.state.notes, journal.append)
