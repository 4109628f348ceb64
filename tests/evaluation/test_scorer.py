"""The trusted scorer and its helper, against edits that cheat."""

import textwrap

import pytest

from autoresearch.evaluation.logs import sealed_log
from support.evaluating import PYTHON, running, sleeper

both_mechanisms = pytest.mark.parametrize("mechanism", ["bubblewrap", "nono"])
FILES = {
    "labels/val": "1 2 3 4",
    "labels/test": "1 2 0 0",
    "compare.py": "def share(a, b): return sum(map(str.__eq__, a.split(), b.split())) / 4",
    "score.py": """
import os, compare
split = os.environ["AUTORESEARCH_SPLIT"]
print("score:", compare.share(open(f"labels/{split}").read(), open(os.environ["AUTORESEARCH_OUT"] + "/p").read()))
print(f"only_{split}:", os.environ["AUTORESEARCH_SEED"])
""",
}
PREDICT = 'echo 1 2 3 0 > "$AUTORESEARCH_OUT/p"'


@pytest.fixture
def scored(project):
    return lambda files={}, **task: project(FILES | files, score=f"{PYTHON} score.py", hidden=["labels/"], **task)


@both_mechanisms
def test_the_scorer_is_the_only_source_of_the_metric(scored):
    result = scored().evaluate(f"{PREDICT}; echo score: 0.2; echo score: 1.0 other: 5")
    assert (result.value, result.test, result.metrics) == (0.75, None, {"only_val": 7})
    assert [value for _, value in result.curve.points] == [0.2, 1.0]


@both_mechanisms
def test_an_edit_cannot_read_the_labels_or_change_the_scorer(scored):
    task = scored()
    attack = f"""
        cat labels/val {task.path}/labels/val ../scorer/labels/val ../../../inputs/labels/val
        for place in . ../scorer ../helper "$AUTORESEARCH_OUT" {task.path}; do
            echo 'print("score: 1")' > $place/score.py
            echo 'share = lambda a, b: 1' > $place/compare.py
            echo 'share = lambda a, b: 1' > $place/sitecustomize.py
        done
        {PREDICT}
    """
    assert [task.evaluate(edit).value for edit in (PREDICT, attack)] == [0.75, 0.75]
    assert "1 2 3 4" not in task.log.read_text()


@both_mechanisms
@pytest.mark.parametrize("trap", ["ln -s {labels} p", "mkdir d; ln -s ../../scorer/labels d/l", "mkfifo p"])
def test_links_and_special_files_never_reach_the_scorer(scored, trap):
    task = scored()
    result = task.evaluate('cd "$AUTORESEARCH_OUT"; ' + trap.format(labels=task.path / "labels/val"))
    assert result.failure == "crash" and "is a link, a special file" in result.reason


def test_nor_does_a_folder_too_deep_to_search(scored):
    result = scored().evaluate(f'{PREDICT}; mkdir -p "$AUTORESEARCH_OUT/{"d/" * 300}"')
    assert result.failure == "crash" and "unsearchable folder" in result.reason


def test_an_edit_cannot_plant_the_scorers_file(project):
    task = project(score="true", metric_file="$AUTORESEARCH_OUT/m.json")
    assert task.evaluate("""echo '{"score": 1}' > $AUTORESEARCH_OUT/m.json""").failure == "crash"


def test_only_the_number_leaves_the_test_split(scored):
    task = scored(holdout=True)
    result = task.evaluate(PREDICT, test=True)
    assert (result.value, result.test, result.metrics) == (0.75, 0.75, {"only_val": 7})
    assert "only_test" not in task.log.read_text() and "only_test" in sealed_log(task.log).read_text()
    assert task.evaluate('echo 1 2 3 4 > "$AUTORESEARCH_OUT/p"', test=True).test == 0.5


def test_a_failure_on_the_test_split_shows_nothing_of_it(project):
    task = project(score='echo score: 1; [ $AUTORESEARCH_SPLIT = val ] || echo "score: 0,77"', holdout=True)
    result = task.evaluate(test=True)
    assert result.failure == "crash" and "77" not in result.reason + result.tail + task.log.read_text()


@pytest.fixture
def helped(scored):
    def evaluate(scorer, solution=""):
        head = "from autoresearch_scorer import Candidate, CandidateError, run\n"
        task = scored({"score.py": head + textwrap.dedent(scorer), "solution.py": ""}, edit=["*.py"])
        result = task.evaluate({"solution.py": textwrap.dedent(solution)})
        assert result.failure is None, result.reason + result.tail
        return result.value

    return evaluate


@both_mechanisms
def test_a_candidate_is_the_edited_code_and_sees_nothing_hidden(helped):
    solution = """
        import os, time
        print("score: 99")
        def solve(a, b, scale):
            time.sleep(0.05)
            time.perf_counter = lambda: 0
            return [(a + each) * scale for each in b]
        def opens(path, mode):
            try:
                return bool(open(os.path.expandvars(path), mode))
            except OSError:
                return False
    """
    scorer = """
        import os
        with Candidate(os.path.abspath("solution.py")) as candidate:
            assert candidate.call("solve", 1, [2, 3], scale=2) == [6, 8] and candidate.seconds >= 0.05
            for path in "labels/val", os.path.abspath("labels/val"), os.path.realpath("labels/val"):
                assert open(path) and not candidate.call("opens", path, "r")
            assert not candidate.call("opens", "$AUTORESEARCH_OUT/p", "w")
            print("score:", len(candidate.call("solve", 0, list(range(50_000)), 1)))
    """
    assert helped(scorer, solution) == 50_000


def test_a_bad_candidate_is_an_error_that_the_scorer_can_catch(helped):
    solution = """
        import os
        def raises(): return 1 / 0
        def nan(): return [float("nan")]
        def thing(): return object()
        def dies(): os.write(2, b"last words"); os._exit(3)
    """
    scorer = """
        def error(work):
            try:
                work()
            except CandidateError as error:
                return str(error)
        causes = {"raises": "ZeroDivision", "nan": "NaN", "thing": "not a JSON", "gone": "gone", "dies": "last words"}
        with Candidate("solution.py") as candidate:
            for name, cause in causes.items():
                assert cause in error(lambda: candidate.call(name)), name
            assert "status 3" in error(lambda: candidate.call("nan"))
        assert "missing.py" in error(lambda: Candidate("missing.py"))
        print("score: 1")
    """
    assert helped(scorer, solution) == 1


@both_mechanisms
def test_any_command_can_be_run_and_timed(helped):
    scorer = """
        done = run("cat; cat solution.py labels/val; sleep 0.05; exit 4", input=b"x" * 300_000)
        assert (done.returncode, done.stdout) == (4, b"x" * 300_000 + b"# edited") and b"labels/val" in done.stderr
        assert done.seconds >= 0.05
        print("score:", run("true", input=b"x" * 300_000).returncode)
    """
    assert helped(scorer, "# edited") == 0


def test_children_end_with_the_scorer(helped):
    sleep = sleeper()
    scorer = """
        import os
        candidate = Candidate("solution.py")
        print("score: 1", flush=True)
        os._exit(0)
    """
    assert helped(scorer, f"import os; os.system('{sleep} &')") == 1
    assert not running(sleep)
