import pytest

from autoresearch.journal import events as ev
from autoresearch.reports.headline import cautions, evidence, headline, next_steps
from support.journals import Story, short_run


def test_the_headline_is_the_final_measurement_and_not_the_search_value():
    state = short_run().end(value=0.92, low=0.915, high=0.925, baseline=0.801).state
    assert str(headline(state)) == "val_accuracy: 0.801 -> 0.920 (95% interval 0.915 to 0.925)"
    assert cautions(state) == []
    assert "In the search the same code scored 0.93." in evidence(state)


def test_a_test_score_leads_and_is_set_against_the_baselines():
    state = short_run().end(value=0.92, test=0.91, baseline_test=0.79).state
    assert str(headline(state)) == "val_accuracy (test split): 0.79 -> 0.91"


def test_a_test_score_is_never_set_against_a_validation_score():
    state = short_run().end(value=0.92, test=0.91).state
    assert str(headline(state)) == "val_accuracy: 0.8 -> 0.92"
    assert "On the test split it scored 0.91; the baseline has no test score." in evidence(state)


def test_a_doubtful_gain_says_so_with_its_note():
    state = short_run().end(value=0.81, established=False, note="seed luck was not measured").state
    assert str(headline(state)).endswith(", not established")
    assert "Seed luck was not measured." in cautions(state)


def test_a_note_is_a_caution_only_where_there_is_doubt():
    sure = short_run().end(value=0.92, note="It is exact.").state
    assert (evidence(sure)[0], cautions(sure)) == ("It is exact.", [])
    assert cautions(short_run().end(value=0.92, runs=2, note="One run failed.").state) == ["One run failed."]


def test_without_a_final_measurement_the_best_is_called_flattering():
    state = short_run().end().state
    assert str(headline(state)) == "val_accuracy: 0.8 -> 0.93, search value"
    assert "likely flattering" in cautions(state)[0]


def test_a_lucky_final_run_of_the_baseline_is_no_gain():
    state = Story().baseline(0.8).iterate("discard", 0.7).end(value=0.81, established=False).state
    assert str(headline(state)) == "val_accuracy: 0.81, still the baseline"


def test_weak_safeguards_are_named():
    state = short_run(sandbox="off", task={"score": None}).end(value=0.9).state
    sandbox, scorer = cautions(state)
    assert "sandbox was off" in sandbox
    assert "printed its own metric" in scorer


@pytest.mark.parametrize(
    ("status", "manual", "command"),
    [
        ("finished", False, "apply jan02"),
        ("stopped", False, "resume jan02"),
        ("failed", False, "resume jan02"),
        ("interrupted", False, "resume jan02"),
        ("running", True, 'try -m "your idea"'),
        ("stopped", True, "apply jan02"),
    ],
)
def test_the_next_command(status, manual, command):
    story = short_run(manual=manual)
    story.tell(ev.RunEnded, status=status, reason="")
    assert next_steps(story.state)[0].command == f"autoresearch {command}"


def test_there_is_nothing_to_apply_where_nothing_was_kept():
    state = Story().baseline().iterate("discard", 0.7).end().state
    assert [step.command for step in next_steps(state)] == ["autoresearch run"]
