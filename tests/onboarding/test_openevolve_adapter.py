import subprocess
import sys

import pytest

from autoresearch.config.settings import read_settings, resolve
from autoresearch.onboarding.init import init_project
from autoresearch.runs.check import run_once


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


def test_without_a_combined_score_the_only_score_stands_for_it(evaluate):
    body = "import numpy as np; return dict(b=np.float32(2), ok=np.True_, note='x', size=np.int64(90))"
    assert evaluate(body, "database: {feature_dimensions: [size]}") == (
        0,
        '{"b": 2.0, "size": 90.0, "combined_score": 2.0}',
    )


def test_of_several_numbers_the_user_must_choose_one_and_any_will_do(project):
    folder = project("openevolve")
    numbers = {"overall_score": 0.25, "false reversals (n)": 50}
    (folder / "evaluator.py").write_text(f"def evaluate(path):\n    return {numbers}\n")
    init_project(folder, {}, None)
    stopped = run_once(folder, resolve(read_settings(folder)))
    assert stopped.failure == "crash"
    assert all(text in stopped.tail for text in (*numbers, 'metric = "overall_score"', 'goal = "maximize"'))
    for name, value in numbers.items():
        assert run_once(folder, resolve(read_settings(folder), {"task.metric": name})).value == value


def test_the_evaluators_arguments_are_passed(evaluate):
    config = "evaluator: {evaluator_args: {sizes: {large: 7}}}"
    assert evaluate("return {'combined_score': arguments['sizes']['large']}", config) == (0, '{"combined_score": 7.0}')


@pytest.mark.parametrize("error", ["too slow", 0.0])
def test_an_error_key_is_a_failure_whatever_the_score(evaluate, error):
    status, last = evaluate(f"return {{'combined_score': 1.0, 'error': {error!r}}}")
    assert (status, last) == (1, f"The evaluator reported an error: {error}")


def test_a_result_that_is_no_dict_is_explained(evaluate):
    assert evaluate("return 0.5") == (1, "evaluate() must return a dict of metrics, not float")


def test_an_open_line_and_an_abandoned_thread_do_no_harm(evaluate):
    body = "import threading; threading.Timer(600, print).start(); print('a', end=''); return {'combined_score': 2}"
    assert evaluate(body) == (0, '{"combined_score": 2.0}')
