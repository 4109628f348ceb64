"""Ordinary tools work when confined."""

import shutil
import venv
from importlib.util import find_spec

import pytest

from support.confined import put, python

LOADER = """
import torch
data = torch.utils.data.TensorDataset(torch.ones(8, 100))
print(sum(batch.sum().item() for batch, in torch.utils.data.DataLoader(data, batch_size=2, num_workers=2)))
"""


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {' and '.join(programs)}")


@pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch")
def test_data_loader_workers(bench):
    assert bench.run(python(LOADER)).text == "800.0"


@needs("make", "cc")
def test_make_and_a_compiler(bench):
    put(bench.copy / "main.c", '#include <stdio.h>\nint main(void) { puts("built"); }')
    assert bench.run("make -s main && ./main").text == "built"


@needs("cargo")
def test_cargo(bench):
    put(bench.copy / "Cargo.toml", '[package]\nname = "task"\nversion = "0.1.0"\nedition = "2021"')
    put(bench.copy / "src/main.rs", 'fn main() { println!("built"); }')
    assert bench.run("cargo run -q").text == "built"


@needs("uv")
def test_uv_run(bench):
    put(bench.copy / "pyproject.toml", '[project]\nname = "task"\nversion = "1"\ndependencies = ["library"]')
    put(bench.copy / "train.py", "import library")
    assert "task.setup" in bench.run("uv run train.py").refusal

    shutil.rmtree(bench.copy / ".venv")
    venv.create(bench.project / ".venv", symlinks=True)
    put(next(bench.project.glob(".venv/lib/*/site-packages")) / "library.py", "print('found')")
    bench.declare(inputs=(".venv",))
    assert bench.run("uv run train.py").text == "found"


@needs("git")
def test_git_is_not_upset_by_settings_that_it_cannot_read(bench):
    put(bench.home / ".gitconfig", "[user]\nname = Someone")
    assert bench.run("git init -q . && touch new && git status --short").text == "?? new"
