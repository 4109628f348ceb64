"""`report`: a run in each format."""

import json
from pathlib import Path
from typing import Literal

from autoresearch.model.state import RunState
from autoresearch.store.runs import RunFolder
from autoresearch.views.detail import Archive
from autoresearch.views.export import write_results
from autoresearch.views.markdown import run_markdown
from autoresearch.views.results import read_results
from autoresearch.views.summary import summary

Format = Literal["md", "html", "json", "tsv", "svg"]


def render(folder: RunFolder | None, state: RunState, format: Format) -> str:
    match format:
        case "json":
            return json.dumps(summary(state), indent=2) + "\n"
        case "md":
            return run_markdown(Archive(folder, state))
        case "tsv":
            return write_results(state)
        case "html":
            from autoresearch.views.pages import run_page

            return run_page(Archive(folder, state))
        case "svg":
            from autoresearch.views.svg import progress_svg

            return progress_svg(state)


def render_results(path: Path, format: Format) -> str:
    """The same for a results.tsv."""
    return render(None, read_results(path), format)
