"""`report`: a run in each format."""

import json
from typing import Literal

from autoresearch.journal.folder import RunFolder
from autoresearch.journal.state import RunState
from autoresearch.reports.detail import RunFiles
from autoresearch.reports.exports.markdown import run_markdown
from autoresearch.reports.results_tsv import write_results
from autoresearch.reports.summary import summary

Format = Literal["md", "html", "json", "tsv", "svg"]


def render(folder: RunFolder | None, state: RunState, format: Format) -> str:
    match format:
        case "json":
            return json.dumps(summary(state), indent=2) + "\n"
        case "md":
            return run_markdown(RunFiles(folder, state))
        case "tsv":
            return write_results(state)
        case "html":
            from autoresearch.reports.web.pages import run_page

            return run_page(RunFiles(folder, state))
        case "svg":
            from autoresearch.reports.exports.svg import progress_svg

            return progress_svg(state)
