"""The runs in `campaigns/` were written by a release. Every later one must open them, whole and unchanged."""

from pathlib import Path

import pytest

import autoresearch
from autoresearch.views.detail import Archive

CAMPAIGNS = Path(__file__).parent.parent / "campaigns"
STORED = {  # journal format, outcomes, final value
    "fashion-mnist": (1, ["keep", "keep"], 0.951833),
    "circle-packing": (1, ["keep", "keep", "discard"], 2.63542),
    "speedup": (1, ["keep", "keep"], 756.073),
}


@pytest.mark.parametrize("name", STORED)
def test_a_stored_run_opens_whole(name):
    before = {path: path.read_bytes() for path in CAMPAIGNS.rglob("*") if path.is_file()}
    run = autoresearch.load(name, project=CAMPAIGNS)
    report, (format, outcomes, final) = run.summary(), STORED[name]

    assert (run.state.start.format, report["status"]) == (format, "finished")
    assert [each["outcome"] for each in report["iterations"]] == outcomes
    assert report["final"]["value"] == pytest.approx(final, rel=1e-5)
    assert len(run.events()) == run.folder.journal.read_bytes().count(b"\n")
    for iteration in run.state.iterations:
        detail = Archive(run.folder, run.state).detail(iteration, 10_000)
        assert detail.diff and detail.log
    assert all(report["metric"] in run.report(each) for each in ("md", "html", "tsv", "svg"))
    assert {path: path.read_bytes() for path in CAMPAIGNS.rglob("*") if path.is_file()} == before
