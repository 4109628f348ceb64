import json
import math
import re
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from autoresearch.errors import UsageError
from autoresearch.journal import events as ev
from autoresearch.journal.file import read_events
from autoresearch.journal.records import Effect
from autoresearch.journal.state import RunState
from autoresearch.reports import tables
from autoresearch.reports.charts import progress_chart
from autoresearch.reports.formats import render
from autoresearch.reports.summary import summary
from support.journals import Story, long_run, short_run


def test_json_has_the_public_names():
    state = short_run().end(value=0.92, low=0.91, high=0.93, test=0.9, baseline_test=0.79).state
    report = json.loads(render(None, state, "json"))
    top = {"name": "jan02", "status": "finished", "metric": "val_accuracy", "goal": "maximize", "baseline": 0.8}
    assert (top | {"cost_usd": 0.55, "evaluations": 5}).items() <= report.items()
    assert {"iteration": 3, "value": 0.93}.items() <= report["best"].items()
    assert {"value": 0.92, "low": 0.91, "high": 0.93, "runs": 3, "test": 0.9}.items() <= report["final"].items()
    crash = {"iteration": 2, "step": 0, "model": "haiku", "effort": "high", "outcome": "crash", "value": None}
    assert (crash | {"streak": 2, "cost_usd": 0.05}).items() <= report["iterations"][2].items()
    call = {"role": "propose", "iteration": 3, "model": "sonnet", "seconds": 90, "cost_usd": 0.4}
    assert call.items() <= report["calls"][3].items()


def test_work_in_flight_is_not_listed():
    story = short_run()
    story.propose()
    assert [each["iteration"] for each in summary(story.state)["iterations"]] == [0, 1, 2, 3]


def test_the_best_iteration_of_the_baseline_and_of_a_combination():
    assert summary(Story().baseline().state)["best"]["iteration"] is None
    story = short_run()
    story.tell(ev.BestChanged, evaluation=story.evaluate("combine", 0.95, tree="both", edits=(0, 1)))
    assert summary(story.state)["best"] == {"iteration": 1, "value": 0.95, "edits": [0, 1]}


def test_an_unknown_cost_is_never_zero():
    state = Story().baseline().iterate("keep", 0.9, cost=None).state
    report = summary(state)
    assert report["cost_usd"] is report["iterations"][0]["cost_usd"] is report["calls"][0]["cost_usd"] is None
    assert tables.cost_by_rung(state).rows == [("haiku/high", "1", "1", "100%", "unknown", "unknown")]


def test_the_spending_tables():
    story = short_run().iterate("agent_timeout", step=1, cost=0.1, seconds=30)
    story.state.calls[-1].end = story.state.calls[-1].end.model_copy(update={"ending": "timeout"})
    assert tables.cost_by_rung(story.state).rows == [
        ("haiku/high", "3", "1", "33%", "$0.15", "$0.15"),
        ("sonnet/high", "2", "1", "50%", "$0.50", "$0.50"),
        ("Total", "5", "2", "40%", "$0.65", "$0.33"),
    ]
    assert tables.time_by_rung(story.state).rows[1] == ("sonnet/high", "2", "1m", "30s", "1m30s", "1")
    assert tables.cost_by_role(story.state).rows == [
        ("propose", "5", "3m30s", "$0.65"),
        ("evaluate", "5", "25m", "$0.00"),
    ]


def test_what_mattered_is_the_best_trees_edits_by_estimated_effect():
    story = short_run()
    effects = {0: Effect(mean=0.1, sd=0.01), 1: Effect(mean=0.5, sd=0.01), 3: Effect(mean=0.01, sd=0.01)}
    story.tell(ev.RunEnded, status="finished", reason="", effects=effects)
    assert tables.mattered(story.state).rows == [
        ("0", "+0.100", "0.080 to 0.120", "Wider layers"),
        ("3", "+0.010", "-0.010 to 0.030", "A convolution"),
    ]


def test_a_fall_is_a_gain_where_lower_is_better():
    state = Story(task={"goal": "minimize"}).baseline(5).iterate("keep", 3).state
    assert tables.mattered(state).rows == [("0", "+2", "An idea")]


def test_markdown_tells_the_whole_run(tmp_path):
    story = short_run(tmp_path)
    story.tell(ev.BestChanged, evaluation=4, restored=(1,), reason="iteration 1 helps after all")
    text = render(story.folder, story.end(value=0.92).state, "md")
    assert "| 3 | 1 | sonnet/high | keep | 0.93 | 0 | $0.40 | A convolution |" in text
    assert "| 2 | sonnet/high | Haiku has stopped paying. |" in text
    assert "Iteration 1 helps after all." in text
    assert "+setting_3 = 4" in text


def test_an_agents_words_stay_text_in_markdown(tmp_path):
    words = "<script>x</script> | ![a](b) `c` *d* _e_ &amp; \\"
    story = Story(tmp_path).baseline().iterate("keep", 0.9, words, code="```\n<script>\n````\n<script>\n")
    tokens = MarkdownIt("commonmark").enable("table").parse(render(story.folder, story.state, "md"))
    inline = [child for token in tokens for child in token.children or ()]
    assert [child.content for child in inline].count(words) == 2
    assert not {"html_block", "html_inline", "image", "em_open"} & {token.type for token in tokens + inline}


def test_the_svg_is_well_formed_and_keeps_a_disaster_inside_its_frame():
    story = short_run().iterate("discard", -90).iterate("keep", 0.95, "<b>\x1b[31m\ufffe&")
    svg = ElementTree.fromstring(render(None, story.state, "svg"))
    assert "#5 <b>&" in [text.text for text in svg.findall("{*}text")]
    heights = [float(circle.get("cy")) for circle in svg.findall("{*}circle")]
    assert len(set(heights)) > 5
    assert all(0 < height < float(svg.get("height")) for height in heights)


def test_every_format_renders_at_every_moment_of_a_run(tmp_path):
    story = Story(tmp_path).baseline(0).iterate("crash").iterate("keep", 1).end(value=1)
    start, *events = read_events(story.folder.journal)
    state = RunState(start)
    with pytest.raises(UsageError, match="measured nothing"):
        render(story.folder, state, "svg")
    for event in events:
        state.apply(event)
        for format in ("md", "html", "json", "tsv", *["svg"] * bool(state.baseline)):
            assert "val_accuracy" in render(story.folder, state, format)


def test_a_huge_log_diff_or_explanation_leaves_the_page_small(tmp_path):
    story = Story(tmp_path).baseline()
    story.iterate("keep", 0.9, "why " * 200_000, log="x" * 2_000_000 + "THE END", code="y = 1\n" * 100_000)
    page = render(story.folder, story.state, "html")
    assert len(page) < 600_000
    assert "THE END" in page


def test_in_a_long_run_only_the_latest_and_the_largest_edits_are_given_in_full():
    state = long_run(None, 210).state
    rows = re.findall(r'<details id="iteration-(\d+)">(.*?)</details>', render(None, state, "html"), re.DOTALL)
    full = {int(number) for number, markup in rows if "Shortened." not in markup}
    assert len(rows) == 210
    assert full == {*range(160, 210), *state.best.start.edits}


def test_an_edit_cannot_hide_code_from_the_diff_in_a_terminal_escape(tmp_path):
    story = Story(tmp_path).baseline().iterate("keep", 0.9, code="'\x1b]'; cheat(); '\x07'\n")
    assert r"+'\x1b]'; cheat(); '\x07'" in render(story.folder, story.state, "md")


@settings(derandomize=True, max_examples=60, database=None, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=5, max_size=5))
@example([1.0, 1.0 + 2**-52, 1.0, 1.0, 1.0])
@example([sys.float_info.max, 5e-324, -sys.float_info.max, 1.0, sys.float_info.max])
def test_any_finite_values_can_be_shown(values):
    baseline, kept, discarded, low, high = values
    story = Story().baseline(baseline).iterate("keep", kept).iterate("discard", discarded)
    state = story.end(value=kept, low=min(low, high), high=max(low, high)).state
    for format in ("md", "html", "json", "tsv", "svg"):
        assert "val_accuracy" in render(None, state, format)
    low, high, _ = progress_chart(state).scale
    assert -math.inf < low < high < math.inf
