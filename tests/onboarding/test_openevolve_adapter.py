import subprocess
import sys

import pytest

from autoresearch.config.settings import read_settings
from autoresearch.onboarding.init import init_project


@pytest.fixture
def evaluate(project):
    """Runs the command that `init` writes, on an evaluator with this body."""

    def evaluate(body, config=""):
        folder = project("openevolve")
        (folder / "evaluator.py").write_text(f"def evaluate(path, **arguments):\n    {body}\n")
        (folder / "config.yaml").write_text(config)
        (folder / ".venv").symlink_to(sys.prefix)
        init_project(folder, {}, None)
        command = read_settings(folder)["task.run"]
        done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True, timeout=60)
        return done.returncode, done.stdout.splitlines()[-1]

    return evaluate


def test_without_a_combined_score_the_numbers_are_averaged(evaluate):
    body = "import numpy as np; return dict(a=np.int64(1), b=np.float32(2), ok=np.True_, note='x', size=90)"
    assert evaluate(body, "database: {feature_dimensions: [size]}") == (0, "combined_score: 1.5")


def test_the_evaluators_arguments_are_passed(evaluate):
    config = "evaluator: {evaluator_args: {sizes: {large: 7}}}"
    assert evaluate("return {'combined_score': arguments['sizes']['large']}", config) == (0, "combined_score: 7.0")


@pytest.mark.parametrize("error", ["too slow", 0.0])
def test_an_error_key_is_a_failure_whatever_the_score(evaluate, error):
    status, last = evaluate(f"return {{'combined_score': 1.0, 'error': {error!r}}}")
    assert (status, last) == (1, f"The evaluator reported an error: {error}")


def test_a_result_that_is_no_dict_is_explained(evaluate):
    assert evaluate("return 0.5") == (1, "evaluate() must return a dict of metrics, not float")


def test_an_open_line_and_an_abandoned_thread_do_no_harm(evaluate):
    body = "import threading; threading.Timer(600, print).start(); print('a', end=''); return {'combined_score': 2}"
    assert evaluate(body) == (0, "combined_score: 2.0")
