"""`report --format md`."""

import re

from autoresearch.reports import tables
from autoresearch.reports.detail import RunFiles
from autoresearch.reports.headline import cautions, effort, evidence, headline, next_steps, standing
from autoresearch.reports.tables import Table
from autoresearch.text import fenced, sentence

_DIFF_CHARACTERS = 50_000
# An underscore inside a word is no markup, and a metric's name reads better without a backslash.
_MARKUP = re.compile(r"[\\`*\[\]|~]|(?<![^\W_])_|_(?![^\W_])")


def run_markdown(run: RunFiles) -> str:
    state = run.state
    blocks = [
        f"# Run {escape(state.name)}",
        f"**{escape(str(headline(state)))}**",
        escape(f"{sentence(standing(state))} Goal: {state.config.task.goal}. {effort(state)}."),
        "\n".join(f"- {escape(line)}" for line in evidence(state) + cautions(state)),
    ]
    if steps := next_steps(state):
        blocks.append(fenced("\n".join(f"{step.command}  # {step.purpose}" for step in steps), "sh"))
    listed = [tables.side_values(state), tables.mattered(state), tables.iterations(state, state.iterations)]
    blocks += [table_markdown(table) for table in (*listed, *tables.spending(state), *tables.decisions(state))]
    if diff := run.whole_diff(_DIFF_CHARACTERS):
        blocks += ["## The whole diff", fenced(diff, "diff")]
    return document(blocks)


def document(blocks: list[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def table_markdown(table: Table) -> str:
    if not table.rows:
        return ""
    rule = ["---:" if kind in ("iteration", "number", "value") else "---" for _, kind in table.columns]
    lines = [[escape(name) for name, _ in table.columns], rule, *([*map(escape, row)] for row in table.rows)]
    grid = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return "\n\n".join(filter(None, [f"## {table.title}", grid, escape(table.note)]))


def escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text.replace("&", "&amp;").replace("<", "&lt;"))
