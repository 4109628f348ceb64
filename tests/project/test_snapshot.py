import os
import subprocess
import sys

import pytest

from autoresearch.errors import UsageError
from autoresearch.project import snapshot, survey
from autoresearch.project.hidden import find_hidden
from support.folders import ODD_NAME, Folder, commit, contents, git, sparse, write

TRAIN = {"train.py": "lr = 1\n"}
KEY = "-----BEGIN " + "PRIVATE KEY-----\ndummy\n"


@pytest.fixture
def listed_folders(monkeypatch):
    """Every folder that is opened, through the real `scandir`."""
    opened, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: opened.append(str(path)) or scandir(path))
    return opened


def test_a_dirty_repository_is_taken_as_it_stands_and_left_untouched(folder, meddling_git):
    write(folder.project, {**TRAIN, "gone.py": "", "a.bin": "real", ".gitattributes": "*.bin filter=lfs\n"})
    commit(folder.project)
    write(folder.project, {"train.py": "staged\r\n"})
    git(folder.project, "add", "train.py")
    write(folder.project, {"train.py": "unstaged\r\nno newline", "new.py": "x\n", "gone.py": None})
    before = contents(folder.project)

    assert folder.snap() == {"train.py", "new.py", "a.bin", ".gitattributes"}
    copy = folder.copy()
    assert folder.now() == folder.base
    assert (copy.folder / "train.py").read_bytes() == b"unstaged\r\nno newline"
    assert (copy.folder / "a.bin").read_text() == "real"
    assert contents(folder.project) == before
    assert not meddling_git.exists()


def test_names_modes_links_and_empty_folders_survive_without_git(folder, monkeypatch):
    monkeypatch.setenv("PATH", "")
    names = ["é ü/a b.txt", ODD_NAME, "new\nline", "-rf", "git~1", 'q"\\*', "a.b", "a/b", "a0"]
    write(folder.project, {**TRAIN, "run.sh": "#!/bin/sh\n"} | dict.fromkeys(names, "x"))
    (folder.project / "run.sh").chmod(0o755)
    (folder.project / "empty/inner").mkdir(parents=True)
    for link, target in {"alias": "train.py", "dangling": "nowhere", "loop": "loop", "up": ".."}.items():
        (folder.project / link).symlink_to(target)
    folder.snap()
    assert contents(folder.copy().folder) == contents(folder.project)


def test_git_itself_accepts_the_store(folder):
    folder.snap(TRAIN | dict.fromkeys(["a.b", "a/b", "a0", "a-"], "x"))
    commit(folder.project)
    assert git(folder.project, "rev-parse", "HEAD^{tree}").strip() == folder.base
    assert git(folder.root, "--git-dir=trees.git", "show", f"{folder.base}:train.py") == "lr = 1\n"


def test_submodules_and_nested_repositories_are_plain_files(folder):
    write(folder.root / "lib", {"lib.py": "", "kept.log": ""})
    commit(folder.root / "lib")
    write(folder.project, {**TRAIN, ".gitignore": "*.log\nlib.py\n"})
    commit(folder.project)
    git(folder.project, "submodule", "add", "-q", str(folder.root / "lib"), "sub")
    git(folder.project, "clone", "-q", str(folder.root / "lib"), "nested")
    inner = {f"{each}/{name}" for each in ("sub", "nested") for name in ("lib.py", "kept.log")}
    assert folder.snap() == {"train.py", ".gitignore", ".gitmodules", *inner}


@pytest.mark.parametrize(("outer", "inputs"), [("data/\n", ("data",)), ("lab/\ndata/\n", ()), ("*\n!.gitignore", ())])
def test_a_subfolder_follows_the_outer_rules_unless_they_ignore_it(tmp_path, outer, inputs):
    folder = Folder(tmp_path, "repo/lab/task")
    write(tmp_path / "repo", {".gitignore": outer, "other.py": ""})
    commit(tmp_path / "repo")
    files = folder.snap({**TRAIN, "util.py": "", "data/x.csv": "1"})
    assert files - {"data/x.csv"} == {"train.py", "util.py"}
    assert folder.snapshot.inputs == inputs


def test_ignored_paths_are_inputs_or_outputs_and_tracked_ones_are_code(folder):
    write(folder.project, {**TRAIN, "vocab.txt": "a", "logs/.gitkeep": "", "build/make.sh": ""})
    commit(folder.project)
    rules = "\ufeffdata/\r\n*.txt\r\n!keep.txt\r\nlogs/*\r\nbuild/\r\ncheckpoints\r\n*.log\r\n*.pt\r\nbad\\\r\n"
    written = ["logs/old.json", "build/x.bin", "checkpoints/a/1.pt", "run.log", "best.pt", "wandb/run/train.py", "a.o"]
    read = ["data/results.csv", "data/logs/1.log", "words.txt", "embeddings.pt"]
    files = folder.snap(
        {".gitignore": rules, "keep.txt": "", "__pycache__/t.pyc": ""} | dict.fromkeys(written + read, "x")
    )
    assert files == {"train.py", "vocab.txt", "keep.txt", ".gitignore", "logs/.gitkeep", "build/make.sh"}
    assert folder.snapshot.inputs == ("data", "embeddings.pt", "words.txt")
    assert folder.snapshot.outputs == ("checkpoints", "wandb")
    copy = folder.copy().folder
    assert (copy / "data").is_symlink() and (copy / "data/results.csv").read_text() == "x"
    assert list((copy / "checkpoints").iterdir()) == []


def test_environments_are_inputs_even_when_not_ignored_or_named_like_a_secret(folder):
    files = {f"{name}/{inner}": "" for name in ("venv", ".env") for inner in ("pyvenv.cfg", "lib/train.py")}
    assert folder.snap(TRAIN | files | {"node_modules/a/b.js": ""}, edit="*.py") == {"train.py"}
    assert folder.snapshot.inputs == (".env", "node_modules", "venv")


def test_20_gb_of_untracked_data_shows_through_without_a_full_walk(folder, listed_folders, monkeypatch):
    monkeypatch.setattr("autoresearch.project.hidden._SEARCH", 20)
    for number in range(200):
        sparse(folder.project / f"pkg/data/{number}/shard", 100_000_000)
    sparse(folder.project / "weights.bin", 20_000_000_000)
    sparse(folder.project / "last.ckpt", 50_000_000)
    assert folder.snap({"pkg/train.py": ""}, edit="pkg/") == {"pkg/train.py"}
    assert folder.snapshot.inputs == ("pkg/data", "weights.bin")
    assert sum("/data/" in path for path in set(listed_folders)) < 40
    assert sum(path.stat().st_size for path in (folder.root / "trees.git").rglob("*") if path.is_file()) < 1000


@pytest.mark.parametrize("layout", ["data/{}", "data/{}/x"])
def test_a_folder_of_very_many_small_files_is_one_input(folder, monkeypatch, layout):
    monkeypatch.setattr(survey, "DATA_FILES", 20)
    assert folder.snap(TRAIN | {layout.format(number): "" for number in range(50)}) == {"train.py"}
    assert folder.snapshot.inputs == ("data",)


def test_the_search_of_an_ignored_folder_ends_early(folder, monkeypatch, listed_folders):
    monkeypatch.setattr(survey, "_IGNORED_SEARCH", 20)
    monkeypatch.setattr("autoresearch.project.hidden._SEARCH", 20)
    data = {f"data/{a}/{b}/{c}": "" for a in range(8) for b in range(8) for c in range(3)}
    folder.snap({**TRAIN, ".gitignore": "data"} | data)
    assert folder.snapshot.inputs == ("data",)
    assert len(listed_folders) < 20


def test_editable_files_are_in_the_tree_even_if_ignored(folder):
    files = {"build/gen.py": "", "build/old.bin": "", "local/net.py": "", "local/table.csv": "", "train.py": ""}
    found = folder.snap({".gitignore": "*\n", **files}, edit=["./train.py", "build/gen.py", "net.py"])
    assert found == {"train.py", "build/gen.py", "local/net.py"}
    assert folder.snapshot.inputs == (".gitignore", "local/table.csv")


def test_code_in_an_ignored_folder_can_write_its_logs_there(folder):
    folder.snap({".gitignore": "mine/", "mine/train.py": "", "mine/logs/1": "", "mine/x.csv": ""}, edit="mine/train.py")
    assert (folder.snapshot.inputs, folder.snapshot.outputs) == (("mine/x.csv",), ("mine/logs",))


@pytest.mark.parametrize("metric_file", ["score.json", "./exp/score.json", "data/score.json"])
@pytest.mark.parametrize("tracked", [False, True])
def test_a_stale_metric_file_never_enters_a_copy(folder, metric_file, tracked):
    write(folder.project, {**TRAIN, metric_file: "{}", "data/x": "1"})
    if tracked:
        commit(folder.project)
    folder.snap({".gitignore": "exp\ndata\n"}, metric_file=metric_file)
    copy = folder.copy().folder
    assert not (copy / metric_file).exists()
    assert (copy / metric_file).parent.resolve().is_relative_to(copy) and (copy / metric_file).parent.is_dir()
    assert (copy / "data/x").exists()


def test_caches_and_ignored_binaries_start_empty(folder):
    files = {**TRAIN, ".gitignore": "prog\nbin/", "prog": b"\x7fELF\0", "bin/tool": b"\x7fELF\0", "objects/a.bin": "x"}
    assert folder.snap(files, cache="objects/", build="make") == {"train.py", ".gitignore"}
    assert (folder.snapshot.inputs, folder.snapshot.outputs) == ((), ("bin", "objects"))


def test_secrets_do_not_show_tracked_or_not(folder):
    secrets = {".env": "K=1", "conf/.env.local": "K=1", "id_rsa": KEY, "tls.pem": KEY, "data/kaggle.json": "{}"}
    write(
        folder.project, {**TRAIN, **secrets, ".env.example": "", "ca.pem": "CERT", ".gitignore": "data", "data/x": ""}
    )
    commit(folder.project)
    write(folder.root, {".aws/credentials": "dummy"})
    (folder.project / "cloud").symlink_to(folder.root / ".aws/credentials")
    assert folder.snap(edit="*") == {"train.py", ".env.example", "ca.pem", ".gitignore", "data/x"}
    assert set(folder.snapshot.secrets) == {*secrets, "cloud"}
    folder.snap()
    assert "data/kaggle.json" in folder.snapshot.secrets


def test_sandbox_read_shows_an_output_or_a_secret_but_no_hidden_path(folder):
    files = {**TRAIN, ".gitignore": "checkpoints", "checkpoints/sam.pt": "w", ".env": "", "labels": ""}
    folder.snap(files, shown=("checkpoints/", ".env", "labels", "train.py", "/usr", "."), hidden="labels")
    found = folder.snapshot
    assert (found.inputs, found.outputs, found.secrets) == ((".env", "checkpoints"), (), ())


def test_hidden_paths_never_enter_the_store(folder):
    write(folder.root, {"outside/y": "SECRET", "disk/test.gold": "SECRET", "disk/x": ""})
    hidden = dict.fromkeys(["labels/y", "data/deep/a.gold", "raw/answers", "abs.txt"], "SECRET")
    write(folder.project, {**TRAIN, **hidden, ".gitignore": "data", "data/x": ""})
    links = {"key": "raw/answers", "peek": "labels/y", "far": folder.root / "outside/y", "mount": folder.root / "disk"}
    for link, target in links.items():
        (folder.project / link).symlink_to(target)
    places = [str(folder.project / "abs.txt"), str(folder.root / "outside"), "/no/such/place"]

    folder.snap(hidden=["labels/", "labels/y", "*.gold", "./key", *places], edit=["train.py", "*.txt"])
    assert set(folder.snapshot.hidden) == {
        *("labels", "data/deep/a.gold", "key", "raw/answers", "abs.txt", "far", "mount/test.gold"),
        *(str(folder.root / "disk/test.gold"), *places[1:]),
    }
    assert folder.now() == folder.base
    stored = subprocess.check_output(
        ["git", "--git-dir=trees.git", "cat-file", "--batch-all-objects", "--batch"], cwd=folder.root
    )
    assert b"lr = 1" in stored and b"SECRET" not in stored
    assert not (folder.copy().folder / "peek").exists()


def test_an_anchored_hidden_pattern_does_not_search_other_inputs(folder, listed_folders):
    write(folder.project, {"data/labels/y": "", "data/images/1/x": "", "other/labels/y": ""})
    assert find_hidden(folder.project, ["data/labels/"]) == ["data/labels"]
    assert not any("images" in path or "other" in path for path in listed_folders)


def test_links_out_show_through_and_links_back_in_stay_in_the_copy(folder):
    write(folder.root, {"disk/x": "1"})
    (folder.project / "data").symlink_to("../disk")
    (folder.project / "alias.py").symlink_to(folder.project / "train.py")
    folder.snap(TRAIN)
    copy = folder.copy().folder
    assert folder.snapshot.inputs == ("data",) and (copy / "data/x").read_text() == "1"
    assert (copy / "alias.py").resolve() == copy / "train.py"


def test_what_the_user_cannot_read_is_left_out(folder):
    write(folder.project, {"locked/x": "", "private": "", ".gitignore": ""})
    for name in ("locked", "private"):
        (folder.project / name).chmod(0)
    if os.access(folder.project / "private", os.R_OK):
        pytest.skip("root reads everything")
    assert folder.snap(TRAIN) == {"train.py", ".gitignore"}
    (folder.project / "locked").chmod(0o700)
    (folder.project / ".gitignore").chmod(0)
    with pytest.raises(UsageError, match=r"Cannot read .*\.gitignore"):
        folder.snap()


def test_pipes_are_skipped(folder):
    os.mkfifo(folder.project / "pipe")
    os.mkfifo(folder.project / ".gitignore")
    assert folder.snap(TRAIN) == {"train.py"}


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"edit": "trian.py"}, "matches no file.*trian.py.*has.*train.py"),
        ({"edit": "autoresearch.toml"}, "matches no file"),
        ({"edit": "!"}, "pattern"),
        ({"edit": "big.py"}, "big.py is too large.*10 MB"),
        ({"edit": "link.py"}, "link.py is a link.*train.py"),
        ({"hidden": "lables/"}, "lables/.*matches nothing"),
        ({"hidden": "../lables"}, "matches nothing"),
        ({"hidden": "train.py"}, "both task.edit and task.hidden"),
        ({"hidden": "/"}, "whole project"),
        ({"hidden": "caf*"}, r"not UTF-8.*caf\\xe9"),
    ],
)
def test_a_mistake_is_refused_by_name(folder, task, message):
    sparse(folder.project / "big.py", 11_000_000)
    (folder.project / "link.py").symlink_to("train.py")
    with pytest.raises(UsageError, match=message):
        folder.snap({**TRAIN, "autoresearch.toml": "", ODD_NAME: ""}, **task)


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (survey, "MAX_FILES", "5 files.*in src"),
        (survey, "MAX_BYTES", "GB.*in src"),
        (snapshot, "MAX_RULES", "6 separate"),
    ],
)
def test_the_limits_are_refused_before_anything_is_stored(folder, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 5)
    files = {f"src/{a}/{b}.{kind}": "0123456789" for a in "abc" for b in "ab" for kind in ("py", "dat")}
    with pytest.raises(UsageError, match=message):
        folder.snap({**TRAIN, ".gitignore": "*.dat"} | files)
    assert not list((folder.root / "trees.git/objects").iterdir())


def test_try_sees_edits_and_changed_code_but_no_settings_or_outputs(folder):
    quiet = ["autoresearch.toml", "program.md", "run.log", "results.tsv"]
    folder.snap(dict.fromkeys(["src/a.py", "src/b.py", "score.py", *quiet], "1"), edit="src/")
    strays = ["notes.txt", "src/__pycache__/a.pyc", "src/logs/1.json", "src/.env", "src/venv/pyvenv.cfg"]
    write(folder.project, dict.fromkeys(["src/a.py", "src/new/c.py", "score.py", *quiet, *strays], "2"))
    write(folder.project, {"src/b.py": None, "src/model.pt": b"\0"})
    assert folder.trees.changed(folder.base, folder.now()) == ["score.py", "src/a.py", "src/b.py", "src/new/c.py"]


FULL_DISK = """
import os, resource, sys
from pathlib import Path
from autoresearch.errors import Fault
from autoresearch.project.apply import apply_to_folder
from support.folders import Folder, contents

folder = Folder(Path(sys.argv[1]))
folder.snap({"train.py": "1"})
copy, before = folder.copy(), contents(folder.project)
large = folder.tree({"train.py": "2", "z": os.urandom(50_000)}, folder.base)
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
for step in (
    lambda: folder.tree({"a": os.urandom(50_000)}),
    lambda: copy.reset(large),
    lambda: apply_to_folder(folder.project, folder.trees, folder.base, large),
):
    try:
        step()
    except Fault as fault:
        print(fault)
assert contents(folder.project) == before
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
copy.reset(large)
assert (copy.folder / "z").stat().st_size == 50_000
"""


def test_a_disk_that_takes_no_more_is_a_fault_and_harms_nothing(tmp_path):
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    lines = subprocess.check_output([sys.executable, "-c", FULL_DISK, tmp_path], env=env, text=True).splitlines()
    assert len(lines) == 3
    assert all(line.startswith("Cannot write in") and "free space" in line for line in lines)
