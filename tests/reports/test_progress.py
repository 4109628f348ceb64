import pytest

from autoresearch.journal import events as ev
from autoresearch.reports.charts import fit_scale, overlaid_curves, progress_chart
from support.journals import Story, short_run


def test_each_evaluation_is_a_point_with_its_rung():
    chart = progress_chart(short_run().state)
    assert [(point.place.iteration, point.value, point.group, point.kept) for point in chart.points] == [
        (-1, 0.8, "baseline", False),
        (0, 0.85, "haiku/high", True),
        (1, 0.84, "haiku/high", False),
        (2, None, "haiku/high", False),
        (3, 0.93, "sonnet/high", True),
    ]
    assert [label for _, label in chart.labels] == ["#3 A convolution", "#0 Wider layers"]


def test_the_best_line_follows_a_change_of_mind_downwards():
    story = short_run().iterate("discard", 0.8)
    story.tell(ev.BestChanged, evaluation=1, dropped=(3,), reason="it was luck")
    story.iterate("discard", 0.8)
    corners = [(place.iteration, value) for place, value in progress_chart(story.state).best]
    assert corners == [(-1, 0.8), (0, 0.85), (3, 0.93), (4, 0.85), (5, 0.85)]


def test_the_time_between_two_processes_is_not_on_the_chart():
    story = Story().baseline()
    story.tell(ev.Resumed, 36_000, config=story.state.config, sandbox="bubblewrap")
    place = progress_chart(story.iterate("keep", 0.9).state).points[-1].place
    assert place == pytest.approx((0, 0.05, 630 / 3600), abs=1e-3)


@pytest.mark.parametrize("bests", [[1.0], [1.0, 0.9]])
@pytest.mark.parametrize("others", [[], [1.01], [1.01, 1.02, 1.03, 1.02]])
def test_a_disaster_does_not_set_the_scale(bests, others):
    low, high, log = fit_scale(bests, [*bests, *others, 100.0])
    assert 0.8 < low < min(bests)
    assert max(bests + others) < high < 1.2
    assert not log


def test_a_hundredfold_gain_is_drawn_on_a_log_scale():
    low, high, log = fit_scale([1000, 10, 9], [1000, 10, 0, 9])
    assert log
    assert 0 < low < 9 < 1000 < high


@pytest.mark.parametrize(
    ("times", "across", "xs"), [((1, 5, 9), "seconds", [1, 5, 9]), ((9, 9, 9), "values printed", [1, 3, 5])]
)
def test_a_curve_printed_all_at_once_is_drawn_by_its_order(times, across, xs):
    curve = {"name": "loss", "points": list(zip(times, (3, 2, 1), strict=True)), "count": 5}
    chart = overlaid_curves(Story().baseline(curve=curve).state)
    assert (chart["across"], [x for x, _ in chart["lines"][0]["points"]]) == (across, xs)
