"""The runs in `campaigns/` were written by a release. Every later one must open them, whole and unchanged."""

import shutil
from pathlib import Path

import pytest

import autoresearch
from autoresearch.reports.detail import RunFiles

CAMPAIGNS = Path(__file__).parents[2] / "campaigns"
SMALL = Path(__file__).parent / "stored"  # a project for each journal format, with runs that were killed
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
        detail = RunFiles(run.folder, run.state).detail(iteration, 10_000)
        assert detail.diff and detail.log
    assert all(report["metric"] in run.report(each) for each in ("md", "html", "tsv", "svg"))
    assert {path: path.read_bytes() for path in CAMPAIGNS.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    "run", sorted(SMALL.glob("*/.autoresearch/runs/*")), ids=lambda run: "/".join(run.parts[-4::3])
)
def test_a_stored_run_resumes_with_all_its_events_and_applies(run, tmp_path):
    project = shutil.copytree(run.parents[2], tmp_path / "project")
    stored = autoresearch.load(run.name, project=project)
    events = stored.events()
    assert stored.state.status == ("interrupted" if "killed" in run.name else "finished")
    assert {each.start.budget for each in stored.state.evaluations} == {300}

    resumed = autoresearch.resume(run.name, project=project, settings={"agent.backend": "command"})
    assert resumed.events()[: len(events)] == events
    assert [each["outcome"] for each in resumed.summary()["iterations"]] == ["keep", "discard", "keep"]
    assert resumed.state.final.value == pytest.approx(10, abs=0.5) and resumed.state.final.established
    assert resumed.state.config.agent.shell == ("Raised GAIN0" in resumed.prompt()) == (stored.state.start.format >= 3)
    assert resumed.apply() == ["train.py"]
    assert "GAIN0 = 5\nGAIN1 = 0\nGAIN2 = 5" in (project / "train.py").read_text()
