import os
import shlex
import subprocess
import sys

import numpy as np
import pytest

from autoresearch.config.settings import read_brief, read_settings, resolve
from autoresearch.errors import UsageError
from autoresearch.onboarding.examples import example_names, lay_out
from autoresearch.tuner.knobs import find_knobs


def stage(folder, name):
    """Runs one of an example's commands by hand, with no Python on PATH."""
    env = {"PATH": os.devnull, "OMP_NUM_THREADS": "1"}
    command = read_settings(folder)[f"task.{name}"]
    return subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True)


def test_the_examples():
    assert example_names() == ["circle-packing", "digits", "fashion-mnist", "speedup"]


@pytest.mark.parametrize("name", example_names())
def test_an_example_is_a_complete_project(tmp_path, name):
    written = lay_out(name, tmp_path / "new")
    assert set(written) == {path for path in tmp_path.rglob("*") if path.is_file()}
    assert tmp_path / "new/.gitignore" in written
    task = resolve(read_settings(tmp_path / "new")).task
    assert task.edit[0] in read_brief(tmp_path / "new", task)
    assert {shlex.split(command)[0] for command in (task.run, task.score)} == {sys.executable}
    assert not any("{" in path for path in task.hidden)
    source = (tmp_path / "new" / task.edit[0]).read_text()
    assert len(find_knobs({task.edit[0]: source})) == source.count("# tune:")


def test_an_interpreter_at_an_awkward_path_is_quoted(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", '/it\'s a "$venv"\\1/bin/python')
    lay_out("speedup", tmp_path)
    assert shlex.split(read_settings(tmp_path)["task.score"]) == [sys.executable, "score.py"]


def test_nothing_is_written_if_one_file_exists(tmp_path):
    (tmp_path / "train.py").write_text("mine")
    with pytest.raises(UsageError, match=r"would replace .*train\.py"):
        lay_out("digits", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_users_gitignore_is_left_alone(tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    lay_out("digits", tmp_path)
    assert (tmp_path / ".gitignore").read_text() == "mine"


def test_an_unknown_example_gets_the_list(tmp_path):
    with pytest.raises(UsageError, match="circle-packing, digits"):
        lay_out("../digits", tmp_path)


def test_a_file_in_place_of_the_folder_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="Cannot write"):
        lay_out("digits", tmp_path / "file")


@pytest.fixture
def digits(tmp_path):
    lay_out("digits", tmp_path)
    stage(tmp_path, "setup").check_returncode()
    return tmp_path


def test_digits_has_three_separate_splits_and_shows_only_the_training_labels(digits):
    data = np.load(digits / "data/digits.npz")
    assert set(data) == {"train_images", "train_labels", "val_images", "test_images"}
    splits = [{row.tobytes() for row in data[f"{split}_images"]} for split in ("train", "val", "test")]
    assert [len(split) for split in splits] == [897, 450, 450]
    assert len(set.union(*splits)) == 1797


@pytest.mark.parametrize(
    ("predictions", "complaint"),
    [
        (np.tile(np.arange(10), (450, 1)).T, "450 integers"),  # every answer at once
        (np.full(450, np.nan), "450 integers"),
        (np.full(450, None), "allow_pickle"),
        (np.zeros(450, int), "the file test.npy"),  # the validation split alone
    ],
)
def test_digits_scorer_refuses_malformed_predictions(digits, predictions, complaint):
    np.save(digits / "val.npy", predictions)
    scored = stage(digits, "score")
    assert (scored.returncode, scored.stdout) == (1, "")
    assert complaint in scored.stderr


def test_both_classifiers_share_the_scorer_that_is_tested_here(tmp_path, digits):
    lay_out("fashion-mnist", tmp_path / "fashion")
    assert (tmp_path / "fashion/score.py").read_text() == (digits / "score.py").read_text()


def score_circles(folder, rows):
    lay_out("circle-packing", folder)
    np.save(folder / "circles.npy", rows)
    return stage(folder, "score")


def grid(row=0, column=0, value=1 / 16):
    """26 circles that touch each other and the walls exactly, with one value replaced."""
    rows = np.array([((2 * (i % 8) + 1) / 16, (2 * (i // 8) + 1) / 16, 1 / 16) for i in range(26)])
    rows[row, column] = value
    return rows


def test_circles_may_touch(tmp_path):
    assert score_circles(tmp_path, grid()).stdout == "sum_of_radii: 1.625\n"


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        (grid(9, 2, np.nextafter(1 / 16, 1)), "circles 1 and 9 overlap"),
        (grid(0, 0, np.nextafter(1 / 16, 0)), "circle 0 leaves the square"),
        (grid(3, 0, np.nan), "NaN"),
        (grid(3, 2, np.inf), "infinity"),
        (grid(3, 2, -1), "negative"),
        (np.vstack([grid(), [0.5, 0.75, 0.2]]), "26 rows"),
    ],
)
def test_circle_scorer_has_no_tolerance(tmp_path, rows, complaint):
    scored = score_circles(tmp_path, rows)
    assert (scored.returncode, scored.stdout) == (1, "")
    assert complaint in scored.stderr


def test_the_circle_baseline_is_a_valid_packing_with_room_to_improve(tmp_path):
    lay_out("circle-packing", tmp_path)
    stage(tmp_path, "run").check_returncode()
    assert 2 < float(stage(tmp_path, "score").stdout.removeprefix("sum_of_radii:")) < 2.5
