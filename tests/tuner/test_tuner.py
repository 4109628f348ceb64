import math
import random
import re
from collections import Counter
from collections.abc import Callable
from statistics import fmean

import pytest

from autoresearch.errors import UsageError
from autoresearch.tuner.agent import Tried, Tuner

SCRIPT = """\
LR = 0.0003  # tune: 1e-4..1 log
WIDTH = 20  # tune: 16..512 log
DROPOUT = 0.4  # tune: 0..0.5
ACT = "tanh"  # tune: "tanh" | "relu" | "gelu"
SEED = 0
"""


def values(text: str) -> dict:
    names: dict = {}
    exec(text, {}, names)
    return names


def quality(text: str) -> float:
    """0 at best."""
    v = values(text)
    loss = math.log10(v["LR"] / 0.05) ** 2 + math.log2(v["WIDTH"] / 200) ** 2 / 8 + 8 * (v["DROPOUT"] - 0.1) ** 2
    return -loss - (v["ACT"] != "gelu")


class Search:
    """Plays the loop's part, greedily, on one file."""

    def __init__(self, text: str, *, path: str = "train.py", seed: int = 0, partner: bool = False):
        self.best, self.path, self.seed, self.partner = text, path, seed, partner
        self.agent = Tuner()
        self.history: list[Tried] = []
        self.reads: Counter[str] = Counter()

    def record(self, text: str, score: float | None) -> None:
        def files() -> dict[str, str]:
            self.reads[text] += 1
            return {self.path: text}

        self.history.append(Tried(text, score, files))

    def propose(self, iteration: int = 0) -> tuple[str, str]:
        rng = random.Random(f"{self.seed} {iteration}")
        explanation, files = self.agent.propose({self.path: self.best}, self.history, rng, self.partner)
        return files[self.path], explanation

    def run(self, score: Callable[[str], float | None], iterations: int) -> list[str]:
        self.record(self.best, score(self.best))
        for iteration in range(iterations):
            text, _ = self.propose(iteration)
            self.record(text, score(text))
            if score(text) is not None and score(text) > score(self.best):
                self.best = text
        return [tried.tree for tried in self.history[1:]]


def test_alone_it_closes_most_of_the_gap_in_20_evaluations():
    left = []
    for seed in range(10):
        search = Search(SCRIPT, seed=seed)
        search.run(quality, 20)
        left.append(quality(search.best) / quality(SCRIPT))
    assert fmean(left) < 0.15
    assert max(left) < 0.4


def test_it_changes_only_values_and_says_which():
    text = "\ufefflr:   0.1   # tune: 1e-6..1e-1 log\r\nnote: é 0.1\r\n\r\nwidth:\t64 # tune: 16..512"
    proposed, reply = Search(text, path="my config.yaml").propose()
    lr, width = re.fullmatch(r"lr 0\.1 -> (\d\.[\de-]+), width 64 -> (\d+)", reply).groups()
    assert proposed == text.replace("0.1 ", f"{lr} ").replace("64", width)


def test_a_value_that_does_not_move_keeps_its_spelling():
    text = "A = 1e-2  # tune: 0.01 | 0.1\nB = True  # tune: True | False\n"
    assert not any("A = 0.01" in each for each in Search(text).run(lambda _: 0.0, 3))


def test_guessed_values_keep_their_form_and_their_first_range():
    search = Search("SEED = 1\nBATCH_SIZE = 2**19\nDEPTH = 8\nLR = 0.01\n")
    for text in search.run(lambda text: math.prod(values(text).values()), 30):
        assert re.fullmatch(r"SEED = 1\nBATCH_SIZE = 2\*\*(1[789]|2[01])\nDEPTH = \d+\nLR = 0\.\d+\n", text)
        assert values(text)["DEPTH"] <= 32
        assert values(text)["LR"] <= 0.3
    assert values(search.best)["LR"] > 0.05


def test_a_proposal_depends_only_on_its_arguments():
    search = Search(SCRIPT)
    search.run(quality, 6)
    first = search.propose(6)
    search.agent = Tuner()  # as after a resume
    assert search.propose(6) == first
    assert search.propose(7) != first
    search.seed = 1
    assert search.propose(6) != first


@pytest.mark.parametrize("partner", [False, True])
def test_it_tries_each_point_once_even_if_it_failed_and_then_stops(partner):
    text = 'N = 1  # tune: 1..4\nACT = "a"  # tune: "a" | "b" | "c"\n'
    search = Search(text, partner=partner)
    assert len({text, *search.run(lambda each: 0.0 if each == text else None, 11)}) == 12
    proposed, reply = search.propose(11)
    assert proposed == text
    assert "has been tried" in reply


def test_it_steers_away_from_values_that_crash():
    def score(text: str) -> float | None:
        return None if values(text)["X"] > 0.55 else -abs(values(text)["X"] - 0.3)

    tried = [text for seed in range(4) for text in Search("X = 0.5  # tune: 0..1", seed=seed).run(score, 15)]
    assert fmean(score(text) is None for text in tried) < 0.15


def test_a_partner_moves_several_values_a_short_way_from_its_first_turn():
    text = "".join(f"{name} = 0.1  # tune: 0..1\n" for name in "ABC") + "BAD = 1  # tune: soon\nLR = 0.1\n"
    for iteration in range(20):
        after = values(Search(text, partner=True).propose(iteration)[0])
        assert sum(after[name] != 0.1 for name in "ABC") >= 2
        assert all(after[name] <= 0.5 for name in "ABC")
        assert (after["BAD"], after["LR"]) == (1, 0.1)


@pytest.mark.parametrize("other", ["import other\n" + SCRIPT, SCRIPT.replace("SEED = 0", "SEED = 1")])
def test_history_from_other_code_has_no_say(other):
    search = Search(SCRIPT, partner=True)
    search.record(SCRIPT, 0.0)
    alone = search.propose()
    search.history.clear()
    for rate in range(1, 9):
        search.record(other.replace("0.0003", f"0.{rate}"), 100.0 * rate)
    search.record(SCRIPT, 0.0)
    assert search.propose() == alone


def test_a_long_history_is_read_once():
    search = Search(SCRIPT)
    for index in range(2000):
        text = SCRIPT.replace("0.0003", f"{(index + 1) / 2000}")
        search.record(text, quality(text))
    search.propose(2000)
    search.reads.clear()
    proposed, _ = search.propose(2001)
    assert search.reads.total() <= 1
    assert proposed not in {SCRIPT, *(tried.tree for tried in search.history)}


def test_with_nothing_to_tune_it_says_how_to_mark_a_value():
    proposed, reply = Search("print(1)\n").propose()
    assert proposed == "print(1)\n"
    assert "# tune:" in reply


def test_alone_it_reports_a_malformed_mark():
    with pytest.raises(UsageError, match=r"train\.py:1"):
        Search("A = 1  # tune: soon").propose()
