"""A folder in which any agent can read each judged iteration's reasoning, diff and log."""

from pathlib import Path

from autoresearch.evaluation.logs import read_log
from autoresearch.journal.folder import RunFolder
from autoresearch.journal.state import Evaluation, RunState
from autoresearch.project.files import writing
from autoresearch.project.trees import Trees
from autoresearch.text import shorten

LOG_CHARACTERS = 100_000


class History:
    def __init__(self, state: RunState, trees: Trees, run: RunFolder) -> None:
        self._state, self._trees, self._run = state, trees, run
        self._written: int | None = None

    def update(self, folder: Path) -> None:
        state, files = self._state, {}
        if self._written is None and state.baseline:
            files["baseline.log"] = self._log(state.baseline)
        with writing(folder):
            _write(folder, files)
            for each in state.judged[self._written :]:
                files = {f"{each.number}.md": each.explanation}
                if each.tree:
                    files[f"{each.number}.diff"] = self._trees.diff(each.parent.start.tree, each.tree)
                if each.last_run:
                    files[f"{each.number}.log"] = self._log(each.last_run)
                _write(folder, files)
        self._written = len(state.judged)

    def _log(self, evaluation: Evaluation) -> str:
        return shorten(read_log(self._run.log(evaluation.start.evaluation)), LOG_CHARACTERS) + "\n"


def _write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
