import numpy as np

from autoresearch.rules.evidence import EvidenceRule
from benchmarks.keep_search import Search
from benchmarks.real_bank import BANK, SCRIPT, edited
from benchmarks.real_training import EVALUATIONS, Data, Split, Training


def test_every_edit_in_the_bank_changes_the_script():
    assert len({SCRIPT, *(edited(SCRIPT, name) for name in BANK)}) == 1 + len(BANK)


def test_the_bank_runs_through_the_rule_and_the_merge():
    rng = np.random.default_rng(0)
    split = Split(rng.integers(256, size=(200, 196), dtype=np.uint8), rng.integers(10, size=200))
    search = Search(EvidenceRule(0), Training(Data(split, split, split), steps=4, order=0))
    search.run(EVALUATIONS)
    assert all(trial.score is not None for trial in search.trials)
    assert any(len(trial.edits ^ search.trials[trial.parent].edits) > 1 for trial in search.trials[1:])
