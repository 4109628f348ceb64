from pathlib import Path

import pytest

from autoresearch.errors import Fault, UsageError
from autoresearch.project.apply import apply_to_branch, apply_to_folder, reset_folder
from support.folders import ODD_NAME, Folder, commit, contents, git, write

START = {"train.py": "a\r\nb\r\nc", "old/gone.py": "", "notes": "1\n"}
RESULT = {"train.py": "a\r\nB\r\nnew\r\nc", "old/gone.py": None, "net/layers.py": "x\n"}


@pytest.fixture
def run(folder):
    folder.snap(START, edit="*.py")
    folder.result = folder.tree(RESULT, folder.base)
    return folder


def apply(run):
    return apply_to_folder(run.project, run.trees, run.base, run.result)


def branch(run, name="result"):
    apply_to_branch(run.project, run.trees, run.base, run.result, name, "Apply the result")


def test_apply_merges_the_users_changes_and_is_harmless_to_repeat(run):
    write(run.project, {"train.py": "A\r\nb\r\nc", "notes": "2\n"})
    (run.project / "train.py").chmod(0o700)
    assert apply(run) == ["net/layers.py", "old/gone.py", "train.py"]
    applied = contents(run.project)
    assert applied.keys() == {"train.py", "notes", "net", "net/layers.py"}
    assert applied["train.py"] == (0o100700, b"A\r\nB\r\nnew\r\nc")
    assert applied["notes"][1] == b"2\n"
    assert apply(run) == []
    assert contents(run.project) == applied


def test_a_repeat_does_not_make_a_change_twice_among_equal_lines(folder):
    folder.snap({"train.py": "a\nb\nc\nx\nx\nx\nx\nd\ne\nf\n"})
    folder.result = folder.tree({"train.py": "a\nb\nc\nx\nx\nx\nd\nE\nf\n"})
    write(folder.project, {"train.py": "a\nx\nc\nx\nx\nx\nx\nd\ne\nf\n"})
    assert (apply(folder), apply(folder)) == (["train.py"], [])


def test_a_later_result_replaces_an_applied_one_and_an_undone_one_applies_again(folder):
    folder.snap({"train.py": "lr = 1\nb\n"})
    folder.result = folder.tree({"train.py": "lr = 2\nb\n", "first.py": ""})
    apply(folder)
    folder.result = folder.tree({"train.py": "lr = 3\nb\n"})
    for mine in ("lr = 2\nmine\n", "lr = 1\nmine\n"):
        write(folder.project, {"train.py": mine})
        apply(folder)
        assert {path: what for path, (_, what) in contents(folder.project).items()} == {"train.py": b"lr = 3\nmine\n"}


@pytest.mark.parametrize(
    ("mine", "message"),
    [
        ({"train.py": "a\r\nmine\r\nc"}, "same lines of train.py"),
        ({"train.py": None}, "same lines of train.py"),
        ({"old/gone.py": "mine"}, "same lines of old/gone.py"),
        ({"net/layers.py": "mine"}, "same lines of net/layers.py"),
        ({"net": "a file"}, "net is in the way"),
        ({"net/layers.py/mine": ""}, "in the way"),
    ],
)
def test_a_conflict_changes_nothing(run, mine, message):
    write(run.project, mine)
    before = contents(run.project)
    with pytest.raises(UsageError, match=message):
        apply(run)
    assert contents(run.project) == before


def test_apply_never_writes_through_a_link(run):
    (run.root / "elsewhere").mkdir()
    (run.project / "net").symlink_to(run.root / "elsewhere")
    with pytest.raises(UsageError, match="in the way"):
        apply(run)
    assert not contents(run.root / "elsewhere")


def test_a_failure_half_way_is_undone(run, monkeypatch):
    before, replace = contents(run.project), Path.replace

    def failing(draft, place):
        if place.name == "z.py":
            raise PermissionError(13, "Permission denied")
        return replace(draft, place)

    run.result = run.tree({"z.py": ""}, run.result)
    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(Fault, match="Permission denied"):
        apply(run)
    assert contents(run.project) == before


def test_files_and_folders_can_swap_places(run):
    run.result = run.tree({"old/gone.py": None, "old": "1", "notes": None, f"notes/{ODD_NAME}": "2"}, run.base)
    apply(run)
    run.snap()
    assert run.base == run.result


def test_reset_puts_the_best_back_and_saves_what_it_replaces(run):
    write(run.project, {"train.py": "mine", "idea.py": "mine too", "stray.txt": "left alone"})
    reset_folder(run.project, run.trees, run.now(), run.result, run.root / "saved", ["*"])
    assert run.now() == run.result
    saved = {path: what for path, (_, what) in contents(run.root / "saved").items() if what is not None}
    assert saved == {"train.py": b"mine", "idea.py": b"mine too", "old/gone.py": b""}
    assert (run.project / "stray.txt").exists()


def test_a_branch_adds_one_commit_and_touches_nothing_else(run):
    commit(run.project)
    write(run.project, {"autoresearch.toml": ""})
    run.snap(edit="*.py")
    run.result = run.tree(RESULT, run.base)
    before = contents(run.project)
    branch(run)
    after = contents(run.project)
    assert before.items() <= after.items()
    assert all(
        path.startswith(".git/objects") or path.endswith("heads/result") for path in after.keys() - before.keys()
    )
    assert git(run.project, "log", "--format=%s", "main..result") == "Apply the result\n"
    git(run.project, "switch", "-q", "result")
    assert run.now() == run.result


def test_a_branch_in_a_subfolder_needs_no_identity_and_runs_no_hook(tmp_path, meddling_git):
    run = Folder(tmp_path, "repo/sub földer")
    write(tmp_path / "repo", {"outer": "1", "sub földer/train.py": "a\nb\n"})
    commit(tmp_path / "repo")
    write(tmp_path / "repo", {"outer": "dirty"})
    run.snap({"train.py": "a\r\nb\r\n"})  # as autocrlf checks it out
    run.result = run.tree({"train.py": "a\r\nB\r\n"}, run.base)
    branch(run)
    assert git(run.project, "log", "--format=%an", "main..result") == "autoresearch\n"
    assert git(run.project, "show", "result:./train.py", "result:outer") == "a\nB\n1"
    assert not meddling_git.exists()


def test_uncommitted_work_gets_a_commit_of_its_own(folder):
    write(folder.project, {"train.py": "a\nb\n", "util.py": "1", "gone": "", ".env": "K=1"})
    commit(folder.project)
    work = {"train.py": "A\nb\n", "util.py": "2", "gone": None, ".env": "K=2", "net.py": "1", "private": ""}
    folder.snap(work, edit="*.py")
    folder.result = folder.tree({"train.py": "A\nB\n", "net.py": "2"}, folder.base)
    apply(folder)
    branch(folder)
    changes = [
        git(folder.project, "show", "--format=", "--name-status", each).split() for each in ("result~", "result")
    ]
    assert changes == [["D", "gone", "A", "net.py", "M", "train.py", "M", "util.py"], ["M", "net.py", "M", "train.py"]]
    assert git(folder.project, "show", "result~:train.py", "result:train.py") == "A\nb\nA\nB\n"


def test_a_branch_keeps_later_commits(run):
    commit(run.project)
    write(run.project, {"train.py": "A\r\nb\r\nc", "notes": "2\n"})
    commit(run.project)
    write(run.project, {"notes": "3\n"})
    branch(run)
    assert git(run.project, "show", "result:notes", "result:train.py") == "2\nA\r\nB\r\nnew\r\nc"


def test_a_branch_is_refused_with_the_reason(run):
    with pytest.raises(UsageError, match="not in a git repository"):
        branch(run)
    commit(run.project)
    for name, message in [("main", "already a branch"), ("a b", "cannot name"), ("-f", "cannot name")]:
        with pytest.raises(UsageError, match=message):
            branch(run, name)
    write(run.project, {"train.py": "a\r\nmine\r\nc"})
    commit(run.project)
    with pytest.raises(UsageError, match=r"same lines of train\.py"):
        branch(run)
    commit(run.project / "old")
    with pytest.raises(UsageError, match="nested repository"):
        branch(run)
    assert git(run.project, "branch") == "* main\n"
