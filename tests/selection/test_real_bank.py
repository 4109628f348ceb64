import numpy as np

from benchmarks.real_bank import BANK, SCRIPT, edited
from benchmarks.real_training import EVALUATIONS, Data, Split, Training
from benchmarks.simulation import search


def test_every_edit_in_the_bank_changes_the_script():
    assert len({SCRIPT, *(edited(SCRIPT, name) for name in BANK)}) == 1 + len(BANK)


def test_the_bank_runs_through_the_rule_and_the_merge():
    rng = np.random.default_rng(0)
    split = Split(rng.integers(256, size=(200, 196), dtype=np.uint8), rng.integers(10, size=200))
    state = search(Training(Data(split, split, split), steps=4, order=0), "evidence", 0, EVALUATIONS)
    assert all(each.value is not None for each in state.measured)
    assert any(each.start.switched for each in state.measured)
