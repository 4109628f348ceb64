"""Who hears of a run's events."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress

from autoresearch.api.extras import require_extra
from autoresearch.engine.lab import Listener
from autoresearch.model.config import Config
from autoresearch.model.events import Event, Progress, RunEnded
from autoresearch.model.state import RunState
from autoresearch.store.runs import RunFolder
from autoresearch.views.detail import Archive
from autoresearch.views.pages import run_page_pieces


@contextmanager
def listening_to(folder: RunFolder, config: Config, listeners: Sequence[Listener]) -> Iterator[list[Listener]]:
    def write_report(event: Event | Progress, state: RunState) -> None:
        if isinstance(event, RunEnded):
            # A full disk is no reason to fail here: `report` makes the same page later.
            with suppress(OSError), folder.report.open("w", encoding="utf-8") as page:
                page.writelines(run_page_pieces(Archive(folder, state)))

    everyone = [write_report, *listeners]
    with ExitStack() as stack:
        if config.notify.mlflow:
            require_extra("mlflow", "mlflow")
            from autoresearch.views.tracking import MlflowLog

            everyone.append(MlflowLog(config.notify.mlflow))
        if config.notify.command:
            from autoresearch.views.hook import Hook

            everyone.append(stack.enter_context(closing(Hook(config.notify.command, folder))))
        yield everyone
