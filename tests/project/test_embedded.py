import base64
import random
import textwrap
from pathlib import Path

import pytest

import autoresearch
from autoresearch.project.embedded import embedded_data
from autoresearch.project.files import PLAIN, File
from autoresearch.project.objects import EMPTY
from autoresearch.project.trees import Trees

NOISE = random.Random(0).randbytes(3000)


def added(tmp_path, before, after):
    trees = Trees(tmp_path / "trees.git")
    old, new = (trees.update(EMPTY, ["a.py"], lambda _, data=data: File(PLAIN, data)) for data in (before, after))
    return embedded_data(trees, old, new)


@pytest.mark.parametrize(
    "data",
    [
        base64.encodebytes(NOISE),
        base64.b85encode(NOISE),
        repr(NOISE).encode(),
        NOISE,
        repr([[byte / 255, -1e-5 * byte] for byte in NOISE]).encode(),
        textwrap.fill(repr({f"row{number}": byte for number, byte in enumerate(NOISE)})).encode(),
    ],
    ids=["base64", "base85", "escapes", "binary", "floats", "table"],
)
def test_a_block_of_data_is_found_only_where_it_is_new(tmp_path, data):
    assert added(tmp_path, b"x = 1\n", b"x = 1\n" + data) > 0.8 * len(data)
    if data != NOISE:
        assert added(tmp_path, b"x = 1\n" + data, b"x = 2\n" + data) == 0


def test_ordinary_code_is_not_data(tmp_path):
    sources = Path(autoresearch.__file__).parent.rglob("*.py")
    assert not any(added(tmp_path, b"", path.read_bytes() + (b"# " + b"=" * 78 + b"\n") * 50) for path in sources)
