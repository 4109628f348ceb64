import pytest

from autoresearch.journal.records import Measurement
from autoresearch.selection.seeding import is_code, repeat_due, seeding

SCRIPTS = {
    "ours": [
        'torch.manual_seed(int(os.environ["AUTORESEARCH_SEED"]))',
        "python train.py --seed $AUTORESEARCH_SEED",
        'split(x, random_state=0)\nrng = default_rng(int(os.getenv("AUTORESEARCH_SEED", 0)))',
        '#define SEED atoi(getenv("AUTORESEARCH_SEED"))',
    ],
    "fixed": [
        "torch.manual_seed(42)",
        "SEED = 1337\r\nrandom.seed(SEED)\r\n",
        "seed: int = 0",
        '{"seed": 7}',
        "seed: 7",
        "python train.py --seed 3",
        'parser.add_argument("--seed", type=int, default=1)',
        "np.random.default_rng(0)",
        "random.Random(5)",
        "jax.random.PRNGKey(0)",
        "KMeans(random_state=0)",
        "L.seed_everything(1)",
        "std::mt19937 engine{42};",
        "srand(1);",
        "StdRng::seed_from_u64(1)",
        "set.seed(1)",
        "random.seed(0)  # should come from AUTORESEARCH_SEED",
    ],
    "own": ["import random", "import torch", "rng = np.random.default_rng()", "# random.seed(0)\nimport random"],
    "none": ["print(sum(range(10)))", "operand = brand // 2", "# nothing random here", "seed == 0", ""],
}


@pytest.mark.parametrize(("kind", "text"), [(kind, text) for kind, texts in SCRIPTS.items() for text in texts])
def test_the_source_of_randomness_is_read_from_the_code(kind, text):
    assert seeding(iter(["make bench", text])) == kind


def test_prose_is_not_code():
    paths = ["README.md", "notes.TXT", "uv.lock", "train.py", "conf/model.yaml", "Makefile"]
    assert list(filter(is_code, paths)) == paths[3:]


@pytest.mark.parametrize(
    ("values", "kind", "due"),
    [
        ([1], "none", True),
        ([1, 2], "ours", False),
        ([1, 1], "none", False),
        ([1, 1], "fixed", False),
        ([1, 1], "ours", True),
        ([1, 1, 1], "own", True),
        ([1, 1, 1, 1], "ours", False),
        ([1, None], "none", True),
        ([1, None, None, None], "ours", False),
    ],
)
def test_the_baseline_is_repeated_until_its_noise_is_known(values, kind, due):
    assert repeat_due([Measurement(value=value) for value in values], kind) is due
