"""Existing projects, from `init` to a result, with no hand edit of the config."""

import json
import shutil

import pytest


def edited(folder, name, old, new):
    text = (folder / name).read_text()
    assert old in text
    return {name: text.replace(old, new)}


@pytest.mark.parametrize("with_uv", [False, True])
def test_karpathy(project, cli, search, with_uv):
    folder = project("karpathy")
    if not with_uv:
        (folder / "pyproject.toml").unlink()
    elif not shutil.which("uv"):
        pytest.skip("needs uv")
    cli(folder, "init")
    assert ("uv run train.py" in (folder / "autoresearch.toml").read_text()) == with_uv
    edits = [edited(folder, "prepare.py", "-sum(", "0 * sum("), edited(folder, "train.py", "= 5.0", "= 0.01")]
    report = search(folder, edits)
    assert report["outcomes"] == ["out_of_scope", "keep"]
    assert report["final"]["value"] < 1.5 < report["baseline"]


@pytest.mark.parametrize("ignored", ["", ".auto/"])
def test_pi(project, cli, search, ignored):
    folder = project("pi")
    (folder / ".gitignore").write_text(ignored)
    cli(folder, "init")
    report = search(folder, [{"src/page.html": "<p>"}, {"src/page.html": "<h1>Welcome</h1>"}])
    assert report["outcomes"] == ["failed_checks", "keep"]
    assert report["final"]["value"] == 16


def test_openevolve(project, cli, search):
    folder = project("openevolve")
    cli(folder, "init")
    changes = [("square_root(x) for", "x**0.5 for"), ("guess = x\n", "guess = 0\n"), ("range(2)", "range(9)")]
    report = search(folder, [edited(folder, "initial_program.py", *change) for change in changes])
    assert report["outcomes"] == ["out_of_scope", "crash", "keep"]
    assert report["final"]["value"] == pytest.approx(1)


def test_hydra_yaml_is_tuned(project, cli):
    folder = project("hydra")
    cli(folder, "init", "--command=python train.py", "--edit=conf/**/*.yaml", "--metric=val_loss", "--goal=min")
    cli(folder, "run", "--agent=tuner", "--iterations=3", "--set=search.final_runs=1", "--set=search.seed=0")
    report = json.loads(cli(folder, "report", "--format=json"))
    assert report["final"]["value"] < report["baseline"] / 2
    assert not (folder / "outputs").exists()  # Hydra's logs stayed in the scratch copy
    cli(folder, "apply")
    assert not (folder / "conf/optimizer/sgd.yaml").read_text().startswith("lr: 0.001 ")


@pytest.mark.skipif(not (shutil.which("make") and shutil.which("cc")), reason="needs make and a C compiler")
def test_c_library_with_an_incremental_build(project, cli, search):
    folder = project("c-library")
    cli(folder, "init", "--command=build/bench", "--edit=src/", "--metric=divisions", "--goal=minimize")
    bounds = ["d <", "d * d < n", "d * d <= n", "d <= n / 2"]
    edits = [edited(folder, "src/primes.c", "d < n", bound) for bound in bounds]
    report = search(folder, edits, "task.cache=build/")
    assert report["outcomes"] == ["crash", "failed_checks", "keep", "discard"]
    assert (report["baseline"], report["final"]["value"]) == (99, 9)  # rebuilt after the last edit was undone
    assert not (folder / "build").exists()
