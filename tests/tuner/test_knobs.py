import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from autoresearch.errors import UsageError
from autoresearch.tuner.knobs import Template, find_knobs, marked_knobs, structure_hash
from autoresearch.tuner.ranges import Range, number

seeded = settings(derandomize=True, max_examples=150, deadline=None)


def split(line: str) -> tuple[str, int, str]:
    """A line with its value in «», as plain text, the value's offset and the value."""
    before, _, rest = line.partition("«")
    value, _, after = rest.partition("»")
    return before + value + after, len(before), value


@pytest.mark.parametrize(
    ("line", "name", "domain"),
    [
        ("LR = «0.1»  # tune: 1e-4..1e-1 log", "LR", "0.0001..0.1 log"),
        ("LR=«3e-4»#tune:1e-5..1e-2 log", "LR", "1.0e-05..0.01 log"),
        ("WIDTH = «1_000»  # was 64  # tune: 16..2_048  # noqa", "WIDTH", "16..2048"),
        ("SHIFT = «-0.5»  # tune: -1..1", "SHIFT", "-1.0..1.0"),
        ("DROPOUT = «0»  # tune: 0..0.5", "DROPOUT", "0.0..0.5"),
        ("TREES = «100»  # tune: 1e1..1e3 log", "TREES", "10..1000 log"),
        ("LR = «0.5»  # tune: 0.001..0.1", "LR", "0.001..0.1"),
        ("BATCH = «2**19»  # tune: 2**16..2**21", "BATCH", "2**16..2**21 in powers of two"),
        ("    lr: float = «0.1»  # tune: 0..1", "lr", "0.0..1.0"),
        ("half = n // «2»  # tune: 1..4", "half", "1..4"),
        ("opt = SGD(p, momentum=0.9, lr=«0.01»)  # tune: 1e-4..1e-1 log", "lr", "0.0001..0.1 log"),
        ("    nn.Conv2d(1, «32», kernel_size=3),  # tune: 16..128", "nn.Conv2d", "16..128"),
        ("    nn.Dropout(«0.1»),  # tune: 0..0.5", "nn.Dropout", "0.0..0.5"),
        ('p.add_argument("-w", "--width", default=«64», help="# 32 is small")  # tune: 16..512', "width", "16..512"),
        ('lr = float(os.environ.get("LR", "«0.1»"))  # tune: 0..1', "lr", "0.0..1.0"),
        ('    "top_k2": «5»,  // tune: 1..9', "top_k2", "1..9"),
        ("  learning-rate: «1.0e-3»  # tune: 1e-4..1e-2 log", "learning-rate", "0.0001..0.01 log"),
        ("  - «128»  # tune: 16..512", "value", "16..512"),
        ("#define TILE «32» // tune: 8..128", "TILE", "8..128"),
        ("static const float32_t alpha = «0.5»f; /* tune: 0..1 */", "alpha", "0.0..1.0"),
        ("const CHUNK: usize = «1 << 12»; // tune: 1000..70000", "CHUNK", "1 << 10..1 << 16 in powers of two"),
        ('LR="${LR:-«0.1»}"  # tune: 0..1', "LR", "0.0..1.0"),
        ("python3 train.py --epochs 3 --width «64»  # tune: 16..512", "width", "16..512"),
        ('ACT = «"relu"»  # tune: "relu" | "gelu"', "ACT", '"relu" | "gelu"'),
        ("relu = «'relu'»  # tune: relu|gelu", "relu", "'relu' | 'gelu'"),
        ('act: «relu»  # tune: "relu" | "gelu"', "act", "relu | gelu"),
        ('ACT = «"tanh"»  # tune: "relu" | "gelu"', "ACT", '"relu" | "gelu" | "tanh"'),
        ('NORM = «None»  # tune: None | "l2"', "NORM", 'None | "l2"'),
        ('SEP = «"|"»  # tune: "|" | "#"', "SEP", '"|" | "#"'),
        ("bias = «true» # tune: true | false", "bias", "true | false"),
        ("WD = «1e-2»  # tune: 0 | 0.01 | 0.1", "WD", "0 | 0.01 | 0.1"),
        ("SIZES = «(64, 64)»  # tune: (64, 64) | (128,)", "SIZES", "(64, 64) | (128,)"),
        ("act = nn.«ReLU»()  # tune: ReLU | GELU", "act", "ReLU | GELU"),
        ("CFLAGS = -Wall «-O2» # tune: -O2 | -O3", "CFLAGS", "-O2 | -O3"),
        ('p.add_argument("--act", choices=["a", "b"], default=«"b"»)  # tune: "a" | "b"', "act", '"a" | "b"'),
    ],
)
def test_a_mark_finds_its_value(line, name, domain):
    text, start, value = split(line)
    [knob] = find_knobs({"file": text})
    assert (knob.start, knob.text, knob.name, str(knob.domain)) == (start, value, name, domain)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("A = 1  # tune: 1-5", "write it like 16..512"),
        ("A = 1  # tune:", "write it like 16..512"),
        ("A = 1  # tune: 5..1", "smaller"),
        ("A = 1  # tune: 1..1e999", "finite"),
        ("A = 0.1  # tune: 0..1 log", "above 0"),
        ("A = 2**4  # tune: 17..40", "power of two"),
        ('A = "a"  # tune: "a" |', "choices like"),
        ("A = B  # tune: 1..5", "no value"),
        ("A = 0x10  # tune: 1..50", "no value"),
        ("# tune: 1..5", "no value"),
        ("BETAS = (0.9, 0.95)  # tune: 0.5..1", "0.9 or 0.95"),
    ],
)
def test_a_malformed_mark_is_explained_to_a_user_and_skipped_for_a_model(line, problem):
    files = {"a.py": f"LR = 0.1  # tune: 0..1\n\f\n{line}\n"}
    with pytest.raises(UsageError, match=f"a.py:3: .*{problem}"):
        find_knobs(files)
    assert [knob.name for knob in marked_knobs(files)] == ["LR"]


@pytest.mark.parametrize(
    "text",
    [
        "# A = 1  # tune: 1..5",
        "// A = 1  // tune: 1..5",
        'print("write A = 1  # tune: 1..5")',
        '"""For example:\n\nA = 1  # tune: 1..5\n"""',
        "Mark 1 value with `# tune: 1..5`.",
        "SEED = 1  # tune: 1..5",
        "torch.manual_seed(1)  # tune: 1..5",
        "TIME_BUDGET = 300  # tune: 1..500",
        "evalIters: 20  # tune: 1..50",
        "TRAIN_FRACTION = 0.8  # tune: 0.5..0.99",
        "n_test = 20  # tune: 1..50",
    ],
)
def test_quoted_marks_seeds_budgets_and_evaluation_sizes_are_not_knobs(text):
    assert find_knobs({"a.py": text}) == []


def test_a_quoted_triple_quote_hides_no_mark():
    assert len(marked_knobs({"a.py": """A = '\"\"\"'\nB = 1  # tune: 1..5\nC = '\"\"\"'\n"""})) == 1


UNMARKED = """\
import torch  # é
SEED = 42
EPOCHS = 10
MAX_STEPS = 500
TIME_BUDGET = 300.0
EVAL_BATCH_SIZE = 512
VAL_FRACTION = 0.1
NUM_CLASSES = 10
INPUT_DIM = 784
LOG_INTERVAL = 10
SAMPLE_RATE = 16000.0
MEAN, STD = 0.13, 0.31
PI = 3.14
USE_MOMENTUM = True
TOTAL_BATCH_SIZE = 2**19
DEPTH = 8
HIDDEN = 128
é = "é"; MATRIX_LR: float = 4e-2
WEIGHT_DECAY = 0
WARMDOWN_RATIO = 0.5
class Config:
    dropout: float = 0.1
parser.add_argument("--num-layers", type=int, default=2)
def train(x):
    depth = 1
    SGD(model.parameters(), lr=0.01, momentum=0.9)
    return softmax(x, dim=1)
"""


@pytest.mark.parametrize("text", [UNMARKED, "\ufeff" + UNMARKED.replace("\n", "\r\n").rstrip()])
def test_with_no_marks_the_hyperparameters_are_guessed(text):
    knobs = find_knobs({"a.py": text, "b.yaml": "lr: 0.1", "broken.py": "LR = ("})
    assert [str(knob) for knob in knobs] == [
        "a.py:15 TOTAL_BATCH_SIZE = 2**19 (2**17..2**21 in powers of two)",
        "a.py:16 DEPTH = 8 (2..32 log)",
        "a.py:17 HIDDEN = 128 (32..512 in powers of two)",
        "a.py:18 MATRIX_LR = 4e-2 (0.001..1.0 log)",
        "a.py:20 WARMDOWN_RATIO = 0.5 (0.125..1.0)",
        "a.py:22 dropout = 0.1 (0.0..0.5)",
        "a.py:23 num-layers = 2 (1..8 log)",
        "a.py:26 lr = 0.01 (0.0003..0.3 log)",
        "a.py:26 momentum = 0.9 (0.5..0.98)",
    ]
    assert all(text[knob.start : knob.end] == knob.text for knob in knobs)


def test_one_mark_turns_guessing_off():
    assert [knob.name for knob in find_knobs({"a.py": UNMARKED, "b.yaml": "x: 1 # tune: 1..2"})] == ["x"]


@seeded
@given(st.floats(1e-12, 1e18), st.floats(1.001, 1e6), st.booleans(), st.floats(0, 1))
def test_a_real_literal_is_in_range_and_a_float_to_yaml(low, ratio, log, place):
    domain = Range(low, low * ratio, log)
    value = yaml.safe_load(domain.literal(place))
    assert isinstance(value, float)
    assert domain.low <= value <= domain.high
    assert domain.place(domain.literal(place)) == pytest.approx(place, abs=0.01)


@seeded
@given(st.sampled_from(["whole", "power"]), st.floats(0, 1), st.floats(0, 1, exclude_max=True))
def test_an_integer_literal_is_in_range_however_it_is_rounded(kind, place, dither):
    assert 8 <= int(Range(8, 512, True, kind).literal(place, dither)) <= 512


@seeded
@given(st.lists(st.sampled_from([*"1.-e=:|\"' \n#(,", "2**", "..", " log", "# tune:", "x"]), max_size=16).map("".join))
def test_any_marked_text_reads_back_from_its_layout(text):
    files = {"a.py": f"{text}\nA = 1 # tune: {text}\n{text} # tune: 1..9\n{text} # tune: x | 1"}
    layout = Template.of(files, marked_knobs(files))
    assert layout.read(files) == tuple(knob.text for knob in layout.knobs)


def test_a_layout_reads_only_code_that_differs_in_its_knobs():
    files = {"a.py": "EPOCHS = 3\nLR = 0.1", "b.py": "pass"}
    layout = Template.of(files, find_knobs(files))
    turned = layout.write(("1.0e-05",))
    assert number(*layout.read(turned)) == 1e-5
    assert structure_hash(turned) == structure_hash(files)
    for other in ({"a.py": "EPOCHS = 4\nLR = 0.1"}, {"a.py": "EPOCHS = 3\nLR = 0.1 * 2"}, {"b.py": ""}, {"c.py": ""}):
        assert layout.read(files | other) is None


@pytest.mark.parametrize("mark", ["", "  # tune: 0..1"])
def test_values_outside_evolve_blocks_are_not_knobs(mark):
    text = f"LR = 0.1{mark}\n# EVOLVE-BLOCK-START\nDROPOUT = 0.1{mark}\n# EVOLVE-BLOCK-END\n"
    assert [knob.name for knob in find_knobs({"a.py": text})] == ["DROPOUT"]
