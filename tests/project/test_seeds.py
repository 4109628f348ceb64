import os
import subprocess
import sys

import pytest

from autoresearch.project.files import PLAIN, File
from autoresearch.project.objects import EMPTY
from autoresearch.project.seeds import fixed_seeds, reseeded_command, reseeded_tree
from autoresearch.project.trees import Trees

OURS = 1_234_567_890


@pytest.fixture
def trees(tmp_path):
    return Trees(tmp_path / "trees.git")


def tree_of(trees, path, text):
    return trees.update(EMPTY, [path], lambda _: File(PLAIN, text.encode()))


def outputs(trees, code, reseed):
    """What the program prints when it is varied for two final pairs."""
    tree = tree_of(trees, "train.py", code)
    for seed in OURS, OURS + 10**8:
        source = trees.file(reseeded_tree(trees, tree, reseed, seed), "train.py").data
        env = os.environ | {"AUTORESEARCH_SEED": str(OURS)}
        yield subprocess.run([sys.executable, "-S"], input=source, env=env, capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    "seeding",
    [
        "random.seed(42)",
        "SEED = 1337\r\nrandom.seed(SEED)\r\n",
        "config = {'run': {'s': 7}}\nrandom.seed(\n    config['run']['s'] + 1,  # é\n)",
        "é = 'é'; random.seed('some text')",
        "def set_seed(seed):\n    random.seed(seed)\nset_seed(0)",
        "s = 3\nrandom.seed(a=s)",
        "from random import seed\nseed(3)",
    ],
)
def test_a_global_seed_is_varied_wherever_its_value_comes_from(trees, seeding):
    code = f"\ufeffimport random\n{seeding}\nprint(random.random())"
    assert len(set(outputs(trees, code, "none"))) == 1
    assert len(set(outputs(trees, code, "global"))) == 2


@pytest.mark.parametrize("draw", ["random.Random(0).random()", "dict(random_state=0)", "{'seed': 5}"])
def test_other_seeds_are_varied_only_when_all_are(trees, draw):
    code = f"import random\nprint({draw})"
    assert [len(set(outputs(trees, code, reseed))) for reseed in ("global", "all")] == [1, 2]


@pytest.mark.parametrize(
    "code",
    [
        "s = int(os.environ['AUTORESEARCH_SEED']); random.seed(s + 1); print(random.random())",
        "s = os.environ['AUTORESEARCH_SEED']; random.seed(s + 'a'); print(random.random())",
        "train_test_split = dict; print(train_test_split(random_state=0))",
        "print(dict(seed=None), f\"{dict(seed=1)}\", 'random.seed(1)')  # random.seed(2)",
        "seed = print; seed(5)",
    ],
)
def test_our_own_seed_a_data_split_and_mere_words_are_left_alone(trees, code):
    code = f"import os, random\n{code}"
    assert {*outputs(trees, code, "all")} == {*outputs(trees, code, "none")}


def test_equal_seeds_stay_equal_and_others_apart(trees):
    code = "import random\na, b, c = (random.Random(n).random() for n in (1, 1, 2))\nprint(a == b != c)"
    assert set(outputs(trees, code, "all")) == {b"True\n"}


@pytest.mark.parametrize(
    ("path", "text", "counts"),
    [
        ("a.c", "srand(42);", (1, 1)),
        ("a.c", "void srand(unsigned s); unsigned s = 1; srand(s); srand(time(0));", (1, 1)),
        ("a.R", "set.seed(42)", (1, 1)),
        ("a.cpp", "std::mt19937 engine{42};", (0, 1)),
        ("a.h", "#define SEED 42", (0, 1)),
        ("a.rs", "StdRng::seed_from_u64(42)", (0, 1)),
        ("conf/a.yaml", "seed: 42\nlr: 0.1", (0, 1)),
        ("a.py", "torch.manual_seed(42)\nnp.random.seed(42)\nL.seed_everything(42)\njax.random.PRNGKey(42)", (4, 4)),
        ("README.md", "srand(42)", (0, 0)),
    ],
)
def test_seeds_in_other_languages_and_files(trees, path, text, counts):
    tree = tree_of(trees, path, text)
    assert tuple(len(fixed_seeds(trees, tree, "make", reseed)) for reseed in ("global", "all")) == counts
    assert (reseeded_tree(trees, tree, "all", OURS) != tree) == bool(counts[1])


def test_a_seed_on_the_command_line():
    words = reseeded_command("./train --seed 3 --steps 3", "all", OURS).split()
    assert words[2] != "3" and words[2].isdigit() and words[3:] == ["--steps", "3"]


def test_a_script_that_is_seeded_from_ours_fixes_no_seed(trees):
    tree = tree_of(trees, "train.py", 'torch.manual_seed(int(os.environ.get("AUTORESEARCH_SEED", 42)))')
    assert fixed_seeds(trees, tree, "python train.py", "all") == []
