from collections.abc import Callable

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


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from([0.0, 0.0, 1.0, 30.0]), min_size=40, max_size=40))
def test_the_tuner_has_at_most_a_third_at_every_point_in_any_units(gains):
    turns = tuner_turns(gains.__getitem__, lambda index: gains[~index], 40)
    assert all(3 * count <= index + 1 for count, index in enumerate(turns, 1))
    assert turns == tuner_turns(lambda index: gains[index] / 2**30, lambda index: gains[~index] / 2**30, 40)


def test_a_tuner_that_outdoes_the_model_gets_its_whole_third():
    assert tuner_turns(lambda _: 0.0, lambda _: 1.0) == [2, 5, 8, 11, 14, 17]


def test_a_model_that_keeps_gaining_keeps_a_short_run_to_itself():
    assert tuner_turns(lambda _: 1.0, lambda _: 0.0) == []


def test_the_tuner_comes_in_when_the_model_slows_down():
    assert tuner_turns(lambda index: float(index < 3), lambda _: 1.0)[0] == 9


def test_a_long_run_tries_the_tuner_ever_more_rarely_or_finds_that_it_pays():
    assert tuner_turns(lambda _: 1.0, lambda _: 0.0, 200) == [12, 37, 86, 183]
    assert len(tuner_turns(lambda _: 1.0, lambda _: 5.0, 60)) == 20


def test_each_miss_makes_the_tuner_wait_longer():
    assert tuner_turns(lambda _: 0.0, lambda _: 0.0, 50) == [2, 7, 16, 29, 46]


def test_the_tuner_waits_for_results():
    assert not tuner_due([("ladder", None)] * 5, None)
    assert not tuner_due([("ladder", 0.0)] * 9 + [("tuner", None)], None)
    assert not tuner_due([("manual", 0.0)] * 5, None)
