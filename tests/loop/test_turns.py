from collections.abc import Callable
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoresearch.loop.turns import tuner_due


def tuner_turns(model: Callable[[int], float], tuner: Callable[[int], float], iterations: int = 20) -> list[int]:
    """The iterations that go to the tuner, given what each side would gain in each."""
    history = []
    for index in range(iterations):
        due = tuner_due(history, iterations - index)
        history.append(("tuner", tuner(index)) if due else ("ladder", model(index)))
    return [index for index, (source, _) in enumerate(history) if source == "tuner"]


def waits(turns: list[int]) -> list[int]:
    """How many iterations the tuner sat out before each of its turns."""
    return [turn - last - 1 for last, turn in pairwise([-1, *turns])]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from([0.0, 0.0, 1.0, 30.0]), min_size=40, max_size=40))
def test_the_tuner_has_at_most_a_third_at_every_point_in_any_units(gains):
    turns = tuner_turns(gains.__getitem__, lambda index: gains[~index], 40)
    assert all(3 * count <= index + 1 for count, index in enumerate(turns, 1))
    assert turns == tuner_turns(lambda index: gains[index] / 2**30, lambda index: gains[~index] / 2**30, 40)


def test_a_tuner_that_outdoes_the_model_gets_its_whole_third():
    for iterations in range(30):
        assert len(tuner_turns(lambda _: 0.0, lambda _: 1.0, iterations)) == iterations // 3


def test_a_model_that_keeps_gaining_keeps_a_short_run_to_itself():
    assert tuner_turns(lambda _: 1.0, lambda _: 0.0) == []


def test_the_tuner_comes_in_when_the_model_slows_down():
    for last_gain in range(2, 5):
        first = tuner_turns(lambda index, last=last_gain: float(index <= last), lambda _: 1.0)[0]
        assert first - last_gain - 1 == 6, "not before, nor after, the model's last six turns are without a gain"


@pytest.mark.parametrize(("early", "due"), [(16.0, False), (18.0, True)])
def test_an_untried_tuner_is_credited_with_a_fifth_of_the_models_average(early, due):
    gains = [early] * 2 + [1.0] * 6  # at 17, their average is five times that of the last six
    assert tuner_due([("ladder", gain) for gain in gains], None) == due


@pytest.mark.parametrize(("gain", "due"), [(1.5, False), (2.5, True)])
def test_the_tuner_is_due_when_its_recent_average_reaches_the_models(gain, due):
    long_ago = [("tuner", 1000.0 * (not due)), ("ladder", 1000.0 * due), ("ladder", 1000.0 * due)]
    lately = [("tuner", gain), ("ladder", 2.0), ("ladder", 2.0)] * 6
    history = [*long_ago, *[("ladder", 2.0)] * 200, *lately]
    assert tuner_due(history, None) == due


def test_a_long_run_tries_the_tuner_ever_more_rarely_or_finds_that_it_pays():
    first, *later = sat_out = waits(tuner_turns(lambda _: 1.0, lambda _: 0.0, 200))
    assert first == 12 and len(later) >= 2
    assert all(after == 2 * before for before, after in pairwise(sat_out))
    assert len(tuner_turns(lambda _: 1.0, lambda _: 5.0, 60)) == 60 // 3


@pytest.mark.parametrize(("left", "due"), [(11, False), (12, True), (None, True)])
def test_a_try_on_no_merit_needs_twelve_iterations_left(left, due):
    assert tuner_due([("ladder", 1.0)] * 12, left) == due


def test_each_miss_in_a_row_makes_the_tuner_sit_out_four_more_iterations():
    _, *after_misses = waits(tuner_turns(lambda _: 0.0, lambda _: 0.0, 50))
    assert len(after_misses) >= 3
    assert all(wait == 4 * misses for misses, wait in enumerate(after_misses, 1))


def test_the_tuner_waits_for_results():
    assert not tuner_due([("ladder", None)] * 5, None)
    assert not tuner_due([("ladder", 0.0)] * 9 + [("tuner", None)], None)
    assert not tuner_due([("manual", 0.0)] * 5, None)
