"""How views draw on a terminal. Nothing printed is ever read as Rich markup."""

import io
import os
import sys
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from autoresearch.reports.tables import Table

_OUTCOME_STYLES = {"keep": "bold green", "discard": "dim", "no_change": "dim", "running": "cyan", "unfinished": "dim"}
_DIFF_STYLES = {"+++ ": "bold", "--- ": "bold", "+": "green", "-": "red", "@@": "cyan", "diff ": "dim", "index ": "dim"}
_WIDEST, _WIDEST_PROSE = 24, 60  # columns for one cell


class Terminal(Console):
    """Standard output. In a pipe it leaves sentences unbroken, so that they can be searched for."""

    def __init__(self) -> None:
        super().__init__(markup=False, highlight=False, emoji=False)
        self.soft_wrap = not self.is_terminal
        if isinstance(sys.stdout, io.TextIOWrapper):  # an agent's words must not end a run in a Latin-1 locale
            sys.stdout.reconfigure(errors="replace")

    def on_broken_pipe(self) -> None:
        """Go quiet, where Rich would exit: a reader that leaves must not end a run."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def heading(self, text: str) -> None:
        self.print(f"\n{text}", style="bold")

    def table(self, table: Table) -> None:
        """On a terminal, a row that is too long loses the end of its last cell."""
        names, kinds = zip(*table.columns, strict=True)
        columns = zip(kinds, zip(names, *table.rows, strict=True), strict=True)
        widths = [
            min(_WIDEST_PROSE if kind == "prose" else _WIDEST, max(map(cell_len, each))) for kind, each in columns
        ]
        self.heading(table.title)
        for row in (names, *table.rows):
            cells = [
                Text(cell, outcome_style(cell) if kind == "outcome" else "")
                for cell, kind in zip(row, kinds, strict=True)
            ]
            for cell, kind, width in zip(cells[:-1], kinds, widths, strict=False):
                cell.overflow = "ellipsis"
                cell.align("right" if kind in ("iteration", "number") else "left", width)
            line = Text("  ").join(cells)
            self.print(self.fit(Text(line.plain, "dim") if row is names else line))

    def fit(self, line: Text) -> Text:
        if self.is_terminal:
            line.truncate(self.width, overflow="ellipsis")
        return line

    def pairs(self, pairs: Sequence[tuple[str, str | Text]]) -> None:
        """Values beside their labels."""
        if not self.is_terminal:
            for label, value in pairs:
                self.print(f"{label}: {value}")
            return
        grid = Grid.grid(padding=(0, 2))
        grid.add_column(style="dim", no_wrap=True)
        grid.add_column(overflow="fold")
        for label, value in pairs:
            grid.add_row(label, value)
        self.print(grid)

    def diff(self, diff: str) -> None:
        lines = (
            Text(line, next((style for mark, style in _DIFF_STYLES.items() if line.startswith(mark)), ""))
            for line in diff.split("\n")
        )
        self.print(Text("\n").join(lines), soft_wrap=True)


def outcome_style(outcome: str) -> str:
    return _OUTCOME_STYLES.get(outcome, "red")


def sparkline(values: Sequence[float]) -> str:
    low, high = min(values), max(values)
    return "".join("▁▂▃▄▅▆▇█"[round(7 * ((value - low) / (high - low)))] if high > low else "▄" for value in values)
