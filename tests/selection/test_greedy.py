import pytest

from autoresearch.selection.evidence import EvidenceRule
from autoresearch.selection.keep_rule import GreedyRule
from support.trials import Trials


@pytest.fixture(params=["greedy", "evidence with no noise"])
def trials(request):
    return Trials(GreedyRule(), -5) if request.param == "greedy" else Trials(EvidenceRule(0), -5, -5)


def test_only_a_strictly_better_score_is_kept(trials):
    for edit, score in enumerate([-6, -5, None, -4, -4.5, -3]):
        trials.run(score, edit)
        assert trials.combined(last=True) is None
    assert trials.best == {3, 5}
    assert [edit for edit in range(6) if trials.rule.helps(edit)] == [3, 5]


def test_a_lucky_repeat_of_the_baseline_is_no_new_best():
    trials = Trials(GreedyRule(), 0)
    trials.run(1, new=0)
    trials.run(2, parent=0)
    assert trials.best == {0}


def race(trials, *scores):
    """Edits that all start from the baseline."""
    for edit, score in enumerate(scores):
        trials.run(score, edit, parent=0)


def test_parallel_winners_are_combined(trials):
    race(trials, -4, -1, -3, -6)
    assert [trials.rule.helps(edit) for edit in range(4)] == [True, True, False, False]
    assert trials.combined() == {0, 2}
    trials.run(2, switched={0, 2})
    assert trials.best == {0, 1, 2}
    assert trials.combined() is None


def test_a_winner_that_conflicts_does_not_block_the_others(trials):
    race(trials, -1, -2, -3)
    assert trials.combined(conflicts={1}) == {2}
    assert trials.combined(conflicts={1, 2}) is None


@pytest.mark.parametrize("score", [None, -2])
def test_after_a_group_fails_each_winner_gets_one_try_alone(trials, score):
    race(trials, -1, -3, -2)
    for expected in ({1, 2}, {2}, {1}):
        assert trials.combined() == expected
        trials.run(score, switched=expected)
    assert trials.combined(last=True) is None
    assert trials.best == {0}
