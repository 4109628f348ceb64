import csv
import io

import pytest

from autoresearch.errors import UsageError
from autoresearch.reports.formats import render, render_results
from autoresearch.reports.results_tsv import read_results
from autoresearch.reports.summary import summary
from support.journals import Story, short_run

CLEAN = """\
commit\tval_bpb\tmemory_gb\tstatus\tdescription
1234567\t1.250000\t10.0\tkeep\tbaseline
2e45678\t1.200000\t10.5\tkeep\tsmaller batch, more steps
c3d4e5f\t0.000000\t0.0\tcrash\tdouble the width
d4e5f6a\t1.210000\t10.5\tdiscard\tlonger warmup
e5f6a7b\t1.150000\t11.0\tkeep\tone more layer
"""


def rows(edit):
    return "".join("\t".join(edit(line.split("\t"))) + "\n" for line in CLEAN.splitlines())


def figures(tmp_path, text):
    path = tmp_path / "results.tsv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    report = summary(read_results(path))
    outcomes = [(each["outcome"], each["value"]) for each in report["iterations"]]
    return report["goal"], report["baseline"], report["best"]["iteration"], report["best"]["value"], outcomes


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
        CLEAN.replace("\n", "\r"),
        CLEAN.upper(),
        CLEAN.replace("\t", ","),
        CLEAN.replace("\t", ";"),
        CLEAN.replace("\t", " \t "),
        "My results\n\n" + CLEAN.replace("\n", "\n\t\t\n") + "# to be continued\n",
        CLEAN.replace("longer warmup", '"longer warmup'),
        CLEAN.replace("\t0.000000\t0.0\t", "\tnan\t\t"),
        CLEAN.replace("val_bpb", "mystery"),
        CLEAN.replace("\tone more layer", ""),
        rows(lambda cells: [f'"{cell}"' for cell in cells]),
        rows(lambda cells: cells[::-1]),
        rows(lambda cells: ["iteration" if cells[0] == "commit" else "7", *cells, "extra"]),
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    outcomes = [("keep", 1.2), ("crash", None), ("discard", 1.21), ("keep", 1.15)]
    assert figures(tmp_path, text) == ("minimize", 1.25, 3, 1.15, outcomes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.splitlines()[0], "no kept row"),
        (CLEAN.replace("1.200000", "1,2"), 'Line 3 .* "1,2"'),
        (CLEAN.replace(".", ","), 'Line 2 .* "1,250000"'),
        (CLEAN.replace("0000\t", " bits\t"), 'Line 2 .* "1.25 bits"'),
        (CLEAN.replace("1.200000", "inf"), "Line 3 .* not a number"),
        (CLEAN.replace("discard", "maybe"), 'Line 5 .* "maybe"'),
        ("x\tstatus\n2\tkeep\n3\tkeep\n1\tkeep\n", "goal is unclear"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        figures(tmp_path, text)


def test_the_goal_comes_from_the_verdicts_before_the_name(tmp_path):
    assert figures(tmp_path, "loss\tstatus\n2\tkeep\n3\tkeep\n")[0] == "maximize"
    assert figures(tmp_path, "score\tstatus\n2\tkeep\n3\tdiscard\n")[0] == "minimize"


def test_a_table_renders_in_every_format_and_claims_nothing_that_it_does_not_know(tmp_path):
    (path := tmp_path / "results.tsv").write_text(CLEAN)
    for format in ("md", "html", "json", "tsv", "svg"):
        assert "1.15" in render_results(path, format)
    markdown = render_results(path, "md")
    assert "likely flattering" in markdown
    assert "$" not in markdown
    assert "autoresearch apply" not in markdown


def test_an_export_reads_back_as_the_same_run(tmp_path):
    story = short_run().iterate("keep", 0.9312345678).iterate("out_of_scope")
    outcomes = [
        ("keep", 0.85),
        ("discard", 0.84),
        ("crash", None),
        ("keep", 0.93),
        ("keep", 0.9312345678),
        ("crash", None),
    ]
    assert figures(tmp_path, render(None, story.state, "tsv")) == ("maximize", 0.8, 4, 0.9312345678, outcomes)


@pytest.mark.parametrize("words", ["=cmd()", "+cmd()", "-cmd()", "@cmd()", "\t =cmd()", "\x1b[0m=cmd()"])
def test_an_export_holds_no_formula(words):
    story = Story().baseline(-5).iterate("keep", -4, words + "\t=more()")
    _, _, row = csv.reader(io.StringIO(render(None, story.state, "tsv")), delimiter="\t")
    assert row[1:4] == ["-4.000000", "0.0", "keep"]
    assert row[4].startswith("'")
    assert len(row) == 5
