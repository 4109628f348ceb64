"""The published runs' values, played through the real command line under their presets."""

from itertools import groupby

import pytest

from support.project import scoring
from support.traces import TRACES


def play(project, trace, *flags):
    lines = ["sleep 60" if row.value is None else scoring(row.value) for row in TRACES[trace]]
    cases = "".join(f"propose.{number}) {line};;\n" for number, line in enumerate(lines))
    project.write("task.sh", "echo score: 0.822\n")
    project.agent(f"case $ROLE.$N in\n{cases}esac")
    project.configure(search=None, limits=None)
    # The agent's timeout is short only for the rows that must pass it, so no answer has to race a clock.
    stretches = [(late, len(list(rows))) for late, rows in groupby(row.value is None for row in TRACES[trace])]
    (_, played), *later = stretches
    project.cli("run", *flags, *(["--iterations", played] if later else []))
    for late, rows in later:
        played += rows
        project.cli("resume", "--iterations", played, "--set", f"agent.timeout={0.1 if late else 600}")
    return project.report()


@pytest.mark.parametrize(
    ("trace", "flags"),
    [
        ("run07", ["--preset", "bidirectional"]),
        ("run09", ["--preset", "ratchet"]),
        ("run13", ["--preset", "reflective-web"]),
    ],
)
def test_every_row_comes_out_as_published(project, trace, flags):
    report = play(project, trace, *flags)
    assert len(report["iterations"]) == 20
    for got, row in zip(report["iterations"], TRACES[trace], strict=True):
        assert (got["step"], got["model"], got["effort"], got["outcome"], got["value"]) == tuple(row[:5])
        assert row.streak in (None, got["streak"])
    roles = [call["role"] for call in report["calls"]]
    assert (roles.count("backtrack"), roles.count("postmortem")) == (8 if trace == "run13" else 0, 0)
    assert report["evaluations"] == 1 + sum(row.value is not None for row in TRACES[trace])


def test_analyses_reach_later_prompts_and_a_postmortem_runs_on_the_new_rung(project):
    report = play(project, "run09", "--preset", "reflective", "--iterations", 6)
    assert [(call["iteration"], call["model"]) for call in report["calls"] if call["role"] == "postmortem"] == [
        (3, "sonnet")
    ]
    assert "Words of backtrack 1." in project.prompts("propose.2")[0]
    assert "Words of backtrack 1." in project.prompts("backtrack.2")[0]
    assert "-echo score: 0.8929" in project.prompts("backtrack.2")[0]
    assert all("Words of postmortem 3." in prompt for prompt in project.prompts()[4:])


def test_progress_leaves_the_crumbs_of_run_13_by_iteration_5(project):
    report = play(project, "run13", "--iterations", 6, "--set", "search.overlap=false")
    assert report["iterations"][5]["model"] != "haiku"
    assert any(event["move"] for event in project.events("judged"))
