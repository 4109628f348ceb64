import csv
import io
import json

import pytest
from typer.testing import CliRunner

from autoresearch.cli import app
from autoresearch.errors import UsageError
from autoresearch.reports.formats import render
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
RATES = "valid_rate,exact_rate,status\n99.5,60,keep\n99.2,75,keep\n99.5,59,discard\n99.2,70,discard\n99,74,discard\n"
PI_LOG = """\
{"type": "config", "metricName": "tests", "bestDirection": "higher"}
{"run": 1, "metric": 6, "status": "keep", "description": "baseline"}
{"type": "config", "metricName": "parse_us", "bestDirection": "lower"}
{"run": 2, "metric": 900, "metrics": {"bytes": 50}, "status": "keep", "description": "baseline"}
{"type": "hook", "stage": "before"}
{"run": 3, "metric": 100, "status": "checks_failed", "description": "skip it"}
{"run": 4, "metric": 700, "metrics": {"bytes": 40}, "status": "keep", "description": "cache it \\ud800"}
{"run": 5, "metric": null, "status": "discard"}
{"run": 6, "met"""


def rows(edit):
    return "".join("\t".join(edit(line.split("\t"))) + "\n" for line in CLEAN.splitlines())


def read(tmp_path, text, name="results.tsv", **flags):
    path = tmp_path / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_results(path, **flags)


def figures(tmp_path, text, **flags):
    report = summary(read(tmp_path, text, **flags))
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
        (CLEAN.replace(".", ","), 'Line 2 .* "1,250000"'),
        (CLEAN.replace("0000\t", " bits\t"), 'Line 2 .* "1.25 bits"'),
        ("loss\tstatus\n2\tkeep\n3\tkeep\n", "goal is unclear"),
        ("score\tstatus\n2\tkeep\n3\tdiscard\n", "goal is unclear"),
        ("x\tstatus\n2\tkeep\n", "goal is unclear"),
        ("float_wer,int8_wer,status\n14,16,ok\n14,15,ok\n", "metric is unclear"),
        (RATES, "metric is unclear.*: exact_rate, valid_rate"),
        ("x\tstatus\n2\tkeep\n3\tkeep\n1\tkeep\n", "goal is unclear"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        figures(tmp_path, text)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("1.210000", "1,21", '"1,21"'),
        ("1.210000", "inf", "not a number"),
        ("1.210000", "12.1%", "percentages"),
        ("1.210000\t10.5\tdiscard", "0.000000\t0.0\tkeep", "zero"),
        ("1.210000\t10.5", "1.210000", "4 of the header's 5 cells"),
        ("1.210000\t10.5", "1\t1.210000\t10.5", 'status is "10.5"'),
        ("discard", "tentative", '"tentative"'),
        ("discard", "keep->revert", '"keep->revert"'),
        ("discard", "not a keep", '"not a keep"'),
    ],
)
def test_an_odd_row_is_left_out_and_named(tmp_path, old, new, cause):
    text = CLEAN.replace(old, new)
    assert figures(tmp_path, text) == ("minimize", 1.25, 2, 1.15, [("keep", 1.2), ("crash", None), ("keep", 1.15)])
    note = summary(read(tmp_path, text))["cautions"][0]
    assert note.startswith("Line 5 is left out") and cause in note
    assert "Line 5 is left out" in render(None, read(tmp_path, text), "md")


@pytest.mark.parametrize(
    ("status", "outcome"),
    [
        ("screen_discard", "discard"),
        ("not-kept", "discard"),
        ("no_improvement", "discard"),
        ("KEEP (tie)", "keep"),
        ("baseline_crash", "crash"),
        ("discard/timeout", "overrun"),
        ("ok", "discard"),
    ],
)
def test_a_forks_own_status_words(tmp_path, status, outcome):
    assert figures(tmp_path, CLEAN.replace("discard", status))[4][2][0] == outcome


def test_a_column_of_yes_and_no_and_grouped_digits(tmp_path):
    text = "candidate_id\tlatency\taccepted\n0\t1,895.50\t1\n1\t2,000.0\t0\n2\t900\t1\n"
    assert figures(tmp_path, text) == ("minimize", 1895.5, 1, 900, [("discard", 2000), ("keep", 900)])


def test_several_keeps_outweigh_the_name_and_discards_before_any_keep_say_nothing(tmp_path):
    assert figures(tmp_path, "score,status\n9,keep\n8,keep\n10,discard\n7,keep\n6,keep\n")[0] == "minimize"
    assert figures(tmp_path, "score,status\n0,discard\n2.6,discard\n2.5,discard\n2.1,keep\n2.3,keep\n")[0] == "maximize"


def test_the_metric_and_the_goal_can_be_given(tmp_path):
    assert figures(tmp_path, RATES, metric="Exact Rate")[:4] == ("maximize", 60, 0, 75)
    assert figures(tmp_path, RATES, metric="valid_rate", goal="maximize")[:4] == ("maximize", 99.5, None, 99.5)
    with pytest.raises(UsageError, match="one of: valid_rate, exact_rate"):
        read(tmp_path, RATES, metric="loss")


def test_a_pi_log_is_read_from_its_last_session(tmp_path):
    log = {"name": "autoresearch.jsonl"}
    assert figures(tmp_path, PI_LOG, **log) == ("minimize", 900, 1, 700, [("failed_checks", None), ("keep", 700)])
    other, empty, torn = summary(read(tmp_path, PI_LOG, **log))["cautions"][:3]
    assert "1 experiment of" in other and empty.startswith("Line 8 ") and torn.startswith("Line 9 ")
    assert figures(tmp_path, PI_LOG, **log, metric="tests")[:2] == ("maximize", 6)
    assert figures(tmp_path, PI_LOG, **log, metric="bytes")[:4] == ("minimize", 50, 1, 40)
    with pytest.raises(UsageError, match="no kept experiment"):
        read(tmp_path, CLEAN, **log)


def test_compare_takes_both_kinds_of_file_and_names_what_it_left_out(tmp_path):
    (tmp_path / "autoresearch.jsonl").write_text(PI_LOG)
    (tmp_path / "results.tsv").write_text("n_threads,parse_us,status\n1,800,keep\n2,600,keep\n")
    files = [str(tmp_path / name) for name in ("autoresearch.jsonl", "results.tsv")]
    done = CliRunner().invoke(app, ["compare", *files, "--metric=parse_us", "--goal=minimize", "--format=json"])
    assert [each["gap"] for each in json.loads(done.stdout)["differences"]] == [100]
    assert "autoresearch.jsonl: Line 9 is left out" in done.stderr


def test_a_table_renders_in_every_format_and_claims_nothing_that_it_does_not_know(tmp_path):
    (path := tmp_path / "results.tsv").write_text(CLEAN)
    for format in ("md", "html", "json", "tsv", "svg"):
        assert "1.15" in render(None, read_results(path), format)
    markdown = render(None, read_results(path), "md")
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
