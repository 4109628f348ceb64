import os
import shutil
import subprocess
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoresearch.project.scope import review
from autoresearch.project.workspace import Workspace
from support.folders import Folder, contents, sparse, write

PROJECT = {"train.py": "lr = 1\n", "lib/util.py": "a\n", "data/x": "1", "logs/old": "", ".gitignore": "data\nlogs\n"}
DAMAGE = [
    "echo x > stray; mkdir -p a/b; echo x > a/b/c; echo x > logs/new",
    "rm train.py; mkfifo train.py pipe",
    "rm train.py; mkdir train.py; touch train.py/x",
    "rm -r lib; ln -s ../outside lib",
    "rm -r lib logs; touch lib; ln -s ../outside logs",
    "rm train.py; ln -s ../outside/util.py train.py",
    "rm train.py; ln ../outside/util.py train.py",
    "rm data; mkdir data; touch data/fake",
    "ln -sfn ../outside data; ln -s ../outside stray",
    "mkdir -p ro/in; touch ro/in/x; chmod 0 ro/in ro train.py; chmod 500 lib .",
    "chmod +x train.py",
    "cd ..; rm -r copy; ln -s outside copy",
    "cd ..; rm -r copy",
]


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("damage", DAMAGE)
def test_reset_undoes_whatever_a_task_did_and_follows_no_link(folder, damage, last):
    write(folder.root, {"outside/util.py": "mine"})
    folder.snap(PROJECT)
    copy = folder.copy()
    clean, outside, project = (contents(path) for path in (copy.folder, folder.root / "outside", folder.project))
    subprocess.run(damage, shell=True, cwd=copy.folder, check=True)
    captured = copy.capture(["*"], last=last)
    assert "mine" not in dict(folder.trees.texts(captured)).values() or " ln ../" in damage
    copy.reset(folder.base)
    assert contents(copy.folder) == clean
    assert (contents(folder.root / "outside"), contents(folder.project)) == (outside, project)


def test_reset_removes_folders_deeper_than_any_path(folder, monkeypatch):
    folder.snap(PROJECT, cache="*.o")
    copy = folder.copy()
    monkeypatch.chdir(copy.folder)
    for _ in range(1200):
        os.mkdir("deep")  # noqa: PTH102
        os.chdir("deep")
    os.chdir(folder.root)
    assert copy.capture(["*"]) == folder.base
    copy.reset(folder.base)
    assert not (copy.folder / "deep").exists()


@pytest.mark.parametrize("wait", [0, 0.03])
def test_tampering_shows_even_with_size_and_mtime_restored(folder, wait):
    folder.snap(PROJECT)
    copy = folder.copy()
    time.sleep(wait)  # past the clock's tick, the stamp alone has to tell
    copy.reset(folder.base)
    util = copy.folder / "lib/util.py"
    was = util.stat()
    util.write_text("b\n")
    os.utime(util, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert folder.trees.changed(folder.base, copy.capture(["train.py"])) == ["lib/util.py"]
    copy.reset(folder.base)
    assert util.read_text() == "a\n"


def test_only_changed_files_are_written_and_each_is_fresh(folder):
    folder.snap(PROJECT)
    copy = folder.copy()
    untouched = (copy.folder / "lib/util.py").stat()
    for tree in (folder.tree({"train.py": "lr = 2\n"}, folder.base), folder.base):
        start = time.time_ns()
        copy.reset(tree)
        assert (copy.folder / "train.py").stat().st_mtime_ns >= start
    assert (copy.folder / "lib/util.py").stat().st_ctime_ns == untouched.st_ctime_ns


@pytest.mark.skipif(not (shutil.which("make") and shutil.which("cc")), reason="needs make and cc")
@pytest.mark.parametrize("cache", [["prog"], []], ids=["cached", "binary in the snapshot"])
def test_the_binary_matches_the_tree_after_an_undone_edit(folder, cache):
    def program(status):
        return {"main.c": f"int main(void) {{ return {status}; }}\n"}

    write(folder.project, {"Makefile": "prog: main.c\n\tcc main.c -o prog\n", **program(9)})
    subprocess.run(["make", "-s"], cwd=folder.project, check=True)
    folder.snap(program(1), edit="main.c", cache=cache)
    copy, edited = folder.copy(), folder.tree(program(2), folder.base)
    for tree, status in [(folder.base, 1), (edited, 2), (edited, 2), (folder.base, 1)]:
        copy.reset(tree)
        assert subprocess.run("make -s && ./prog", shell=True, cwd=copy.folder).returncode == status


def test_only_the_cache_outlives_a_reset_or_a_restart(folder):
    folder.snap(PROJECT, cache=["target/", "*.o", "~/.cache/x/", "../up/"])
    copy = folder.copy()
    assert (copy.folder / "target").is_dir() and not (folder.root / "up").exists()
    copy.reset(folder.tree({"target/planted.py": "", "a/planted.o": ""}, folder.base))
    write(copy.folder, dict.fromkeys(["target/a/b", "obj/x.o", "obj/model.pt", "logs/1", "checkpoint"], ""))
    copy.reset(folder.base)
    for place in (copy.folder, folder.copy().folder):
        files = {path for path, (_, content) in contents(place).items() if isinstance(content, bytes)}
        assert files == {"train.py", "lib/util.py", ".gitignore", "target/a/b", "obj/x.o"}


def test_what_running_the_code_leaves_is_never_part_of_an_edit(folder):
    folder.snap(PROJECT | {"run.log": "old", "labels/y": "", "lib/big": ""}, edit=["lib/", "*.py"], hidden="labels/")
    copy = folder.copy()
    left = [
        "notes.txt",
        "lib/__pycache__/u.pyc",
        "lib/run.log",
        "lib/wandb/x.py",
        "logs/x.py",
        "labels/y.py",
        "run.log",
    ]
    left += ["lib/.git/hooks/x", "lib/.env", "lib/env/pyvenv.cfg", "lib/env/x.py", ".autoresearch/x.py"]
    write(copy.folder, dict.fromkeys(left, "x") | {"lib/model.pt": b"\0", "lib/new/net.py": "x", "lib/big": None})
    assert folder.trees.changed(folder.base, copy.capture(folder.task.edit)) == ["lib/big", "lib/new/net.py"]


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        ("echo b > lib/util.py", "changes lib/util.py"),
        ("rm -r lib", "changes lib/util.py"),
        ("chmod +x lib/util.py", "changes lib/util.py"),
        ("ln -sf /etc/hostname train.py", "leads out"),
        ("ln -s ../outside stray", "changes stray"),
        ("truncate -s 20G train.py", "limit of 10 MB"),
    ],
)
def test_review_refuses_what_capture_found(folder, action, reason):
    folder.snap(PROJECT)
    copy = folder.copy()
    subprocess.run(f"echo 'lr = 2' > train.py; {action}", shell=True, cwd=copy.folder, check=True)
    outcome, message = review(folder.trees, folder.base, copy.capture(["train.py"]), ["train.py"])
    assert outcome == "out_of_scope" and reason in message


def test_nothing_is_made_through_a_link_to_an_input(folder):
    sparse(folder.project / "data/big", 20_000_000)
    folder.snap(PROJECT)
    before = contents(folder.project)
    nested = folder.snapshot.model_copy(update={"inputs": ("data", "data/labels"), "outputs": ("data/out",)})
    Workspace(folder.trees, nested, folder.root / "copy", folder.project, ["data/cache/"]).reset(folder.base)
    assert contents(folder.project) == before


TREES = st.dictionaries(st.sampled_from(["a", "a/b", "a/b/c", "a/c", "a.b", "d"]), st.sampled_from("xy")).map(
    lambda files: {path: text for path, text in files.items() if not any(each.startswith(f"{path}/") for each in files)}
)


@settings(derandomize=True, deadline=None, database=None, max_examples=20)
@given(st.lists(TREES, min_size=2, max_size=4))
def test_any_series_of_trees_can_be_reset_to_and_captured(tmp_path_factory, series):
    folder = Folder(tmp_path_factory.mktemp("series"))
    folder.snap({"train.py": ""})
    copy = folder.copy()
    for files, following in zip(series, series[1:] + series[:1], strict=True):
        copy.reset(folder.tree(files))
        assert {path: what.decode() for path, (_, what) in contents(copy.folder).items() if what} == files
        shutil.rmtree(copy.folder)
        copy.folder.mkdir()
        write(copy.folder, following)
        assert copy.capture(["*"]) == folder.tree(following)
