"""Messages from other processes to a run's one writer, as files that wait until it takes them."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from autoresearch.model.events import Steered


class Inbox:
    def __init__(self, run: Path) -> None:
        self._folder = run / "inbox"
        self._stop = self._folder / "stop"
        self._folder.mkdir(exist_ok=True)

    def ask_to_stop(self) -> None:
        self._stop.touch()

    def take_stop(self) -> bool:
        asked = self._stop.exists()
        if asked:
            self._stop.unlink()
        return asked

    def leave_note(self, text: str) -> None:
        draft = self._folder / f"{time.time_ns()}.draft"
        draft.write_text(text, encoding="utf-8")
        draft.rename(draft.with_suffix(".note"))

    def deliver(self, known: Sequence[Steered], record: Callable[[Steered], None]) -> None:
        for path in sorted(self._folder.glob("*.note")):
            if all(note.id != path.stem for note in known):  # a kill may have left it in both places
                record(Steered(id=path.stem, text=path.read_text(encoding="utf-8")))
            path.unlink()
