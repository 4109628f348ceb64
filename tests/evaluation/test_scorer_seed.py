"""Code that the scorer calls gets a seed of its own."""

import pytest

from support.evaluating import PYTHON

FILES = {
    "seed.py": "import os\ndef seed(): return int(os.environ['AUTORESEARCH_SEED'])",
    "score.py": """
import os
from autoresearch_scorer import Candidate, run
with Candidate("seed.py") as candidate:
    print("candidate:", candidate.call("seed"))
print("command:", int(run("echo $AUTORESEARCH_SEED").stdout))
print("stage:", open(os.environ["AUTORESEARCH_OUT"] + "/seed").read())
print("score:", os.environ["AUTORESEARCH_SEED"])
""",
}


@pytest.mark.parametrize("mechanism", ["bubblewrap", "nono"])
def test_called_code_gets_a_seed_derived_from_the_scorers(project):
    task = project(FILES, run='echo $AUTORESEARCH_SEED > "$AUTORESEARCH_OUT/seed"', score=f"{PYTHON} score.py")
    results = [task.evaluate(seed=seed) for seed in (7, 8, 7)]
    assert [(result.value, result.metrics["stage"]) for result in results] == [(7, 7), (8, 8), (7, 7)]
    first, second, again = derived = [result.metrics["candidate"] for result in results]
    assert derived == [result.metrics["command"] for result in results]
    assert first == again and len({first, second, 7, 8}) == 4 and abs(first - second) > 1
    assert all(0 <= seed < 2**31 for seed in derived)
