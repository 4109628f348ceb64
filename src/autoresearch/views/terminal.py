"""How views draw on a terminal. Nothing printed is ever read as Rich markup."""

import os
import sys
from collections.abc import Sequence

from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from autoresearch.views.tables import Table

_OUTCOME_STYLES = {"keep": "bold green", "discard": "dim", "no_change": "dim", "running": "cyan", "unfinished": "dim"}
_DIFF_STYLES = {"+++ ": "bold", "--- ": "bold", "+": "green", "-": "red", "@@": "cyan", "diff ": "dim", "index ": "dim"}
_PIPED_WIDTH = 120


class Terminal(Console):
    """Standard output. In a pipe it leaves sentences unbroken, so that they can be searched for."""

    def __init__(self) -> None:
        super().__init__(markup=False, highlight=False, emoji=False)
        if not self.is_terminal:
            self.soft_wrap, self.width = True, _PIPED_WIDTH

    def on_broken_pipe(self) -> None:
        """Go quiet, where Rich would exit: a reader that leaves must not end a run."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def heading(self, text: str) -> None:
        self.print(f"\n{text}", style="bold")

    def table(self, table: Table) -> None:
        grid = Grid(box=None, pad_edge=False, header_style="dim", expand=True)
        for name, kind in table.columns:
            justify = "right" if kind in ("iteration", "number") else "left"
            if kind == "prose":
                grid.add_column(Text(name), ratio=1, no_wrap=True)
            else:
                grid.add_column(Text(name), justify=justify, no_wrap=True, max_width=22)  # type: ignore[arg-type]
        for row in table.rows:
            cells = zip(row, table.columns, strict=True)
            grid.add_row(*(Text(cell, outcome_style(cell) if kind == "outcome" else "") for cell, (_, kind) in cells))
        self.heading(table.title)
        self.print(grid, soft_wrap=False)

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
