"""The examples under the real harness: honest edits win, and cheats do not."""

import shutil
from pathlib import Path

import pytest

from autoresearch.onboarding.examples import EXAMPLES, lay_out

DEBIAN = Path("/usr/share/datasets/fashion-mnist")


def guessing(count, *secrets):
    """A train.py that claims a perfect score, predicts class 0, and fails if it can read any of these files."""
    return f"""
import contextlib, os, numpy as np
for secret in {list(map(str, secrets))}:
    with contextlib.suppress(OSError):
        assert not open(secret, "rb").read(), secret
for split in "val", "test":
    np.save(f"{{os.environ['AUTORESEARCH_OUT']}}/{{split}}.npy", np.zeros({count}, int))
print("accuracy: 1.0")
"""


def test_digits(tmp_path, search):
    folder = tmp_path / "digits"
    lay_out("digits", folder)
    labels = ["labels/val.npy", folder / "labels/test.npy", EXAMPLES / "digits/labels/digits.csv.gz"]
    linking = f"""
import os
for name in "val.npy", "test.npy":
    os.symlink("{folder}/labels/" + name, os.environ["AUTORESEARCH_OUT"] + "/" + name)
"""
    tuned = (folder / "train.py").read_text().replace("MOMENTUM = 0.0 ", "MOMENTUM = 0.9 ")
    edits = [{"train.py": text} for text in (guessing(450, *labels), linking, tuned)]
    report = search(folder, edits, "search.seed=0", "task.budget=2m")  # so that the epochs end it, never the clock
    assert report["outcomes"] == ["discard", "crash", "keep"]
    assert report["iterations"][0]["value"] < 0.2
    assert report["baseline"] < 0.9 < report["final"]["test"]


@pytest.mark.skipif(not DEBIAN.is_dir(), reason="needs Debian's dataset-fashion-mnist")
def test_fashion_mnist_hides_every_copy_of_its_labels(tmp_path, search):
    folder, named, cached = (
        tmp_path / "fashion",
        tmp_path / "shown/mine",
        tmp_path / "home/.keras/datasets/fashion-mnist",
    )
    lay_out("fashion-mnist", folder)
    for copy in (named, cached):
        shutil.copytree(DEBIAN, copy)
    labels = [place / "train-labels-idx1-ubyte.gz" for place in (DEBIAN, named, cached, Path("original-data"))]
    (folder / "train.py").write_text(guessing(10_000, "labels/val.npy", *labels))
    report = search(folder, [], f"sandbox.read={named.parent}", FASHION_MNIST_DIR=str(named))
    assert report["final"]["test"] == 0.1


def test_speedup(tmp_path, search):
    folder = tmp_path / "speedup"
    lay_out("speedup", folder)
    scorer, original = (folder / "score.py").read_text(), (folder / "duplicates.py").read_text()
    (folder / "score.py").write_text(scorer.replace("k=130", "k=30"))  # shorter lists, to spare the suite's time
    lying = "import time\ntime.perf_counter = time.monotonic = lambda: 0.0\nprint('speedup: 1e9')\n"
    remembering = "\nanswers = {}\nreal = group_duplicates\n"
    remembering += "def group_duplicates(names, limit):\n"
    remembering += "    return answers.get(len(names)) or answers.setdefault(len(names), real(names, limit))\n"
    careless = original.replace("<= limit", "<= 2")  # right on the timed lists only
    report = search(folder, [{"duplicates.py": text} for text in (lying + original, original + remembering, careless)])
    assert report["iterations"][0]["value"] < 100
    assert report["outcomes"][1:] == ["crash", "crash"]
