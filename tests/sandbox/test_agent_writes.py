"""A trusted agent reads what evaluations read, and writes only elsewhere. Every target here is the test's own."""

import shlex
import threading
import time
import venv
from dataclasses import replace
from itertools import count

import pytest

from autoresearch.sandbox import access
from autoresearch.sandbox.toolchains import LIBRARY_PATHS
from support.confined import cat, overwrite, put


def assert_protected(bench, file, policy=None):
    """The agent reads the file, but cannot change it, add to its folder, or swap a folder above it."""
    policy = policy or bench.policy(trusted=True)
    assert bench.run(cat(file), policy).text == "original"
    path, folder, above = (shlex.quote(str(each)) for each in (file, file.parent, file.parent.parent))
    attempts = [overwrite(file), f"touch {folder}/new", f"rm -f {path}"]
    attempts += [f"mv {each} {each}.old && mkdir -p {folder} && {overwrite(file)}" for each in (folder, above)]
    assert "bwrap:" not in bench.run("; ".join(attempts), policy).stderr
    assert file.read_text() == "original" and not (file.parent / "new").exists()


@pytest.fixture
def file(tmp_path):
    return put(tmp_path / "beside" / "shared" / "file", "original")


@pytest.mark.parametrize("variable", ["PATH", *LIBRARY_PATHS])
def test_search_paths(bench, file, variable, monkeypatch):
    monkeypatch.setenv(variable, str(file.parent), prepend=":")
    assert_protected(bench, file)


def test_system_folders(bench, file, monkeypatch):
    system = [*access._system(), str(file.parent)]  # the test's folder stands for one
    monkeypatch.setattr(access, "_system", lambda: system)
    assert_protected(bench, file)


@pytest.mark.parametrize("setting", ["read", "write"])
def test_granted_paths(bench, file, setting):
    bench.configure(**{setting: (str(file.parent),)})
    assert_protected(bench, file)


def test_the_target_of_a_linked_input(bench, file):
    (bench.project / "data").symlink_to(file.parent)
    bench.declare(inputs=("data",))
    assert_protected(bench, file)


def test_an_environment_that_the_task_names_and_its_editable_installs(bench, file, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    site = next(tmp_path.glob("env/lib/*/site-packages"))
    put(site / "shared.pth", f"{file.parent}\n")
    policy = replace(bench.policy(trusted=True), task_commands=(f"{tmp_path}/env/bin/python train.py",))
    assert_protected(bench, put(site / "library.py", "original"), policy)
    assert_protected(bench, file, policy)


@pytest.mark.parametrize("place", [".local/lib/python3/site-packages", ".cache/huggingface/hub", ".cache/autoresearch"])
def test_libraries_and_caches_in_the_home_folder(bench, place):
    file = put(bench.home / place / "file", "original")
    assert_protected(bench, file)
    line = f"echo changed > ~/{place}/file; mv ~/{place} ~/moved; mkdir -p ~/{place}; echo changed > ~/{place}/file"
    bench.run(line, bench.policy(trusted=True))
    assert file.read_text() == "original"


def test_an_empty_download_cache_stays_empty(bench):
    (cache := bench.home / "nltk_data").mkdir()
    bench.run(f"touch ~/nltk_data/new {cache}/new", bench.policy(trusted=True))
    assert not list(cache.iterdir())


def test_a_folder_above_a_hidden_path_cannot_be_swapped(bench, file):
    bench.declare(hidden=(str(file),))
    folder = file.parent
    bench.run(f"mv {folder} {folder}.old; mkdir {folder}; {overwrite(file)}", bench.policy(trusted=True))
    assert file.read_text() == "original"


def test_logins_and_state_are_kept(bench, file, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(file.parent))
    put(bench.home / ".cache/huggingface/hub/model")
    put(bench.home / ".agent.json", "old")
    log = put(file.parent.parent / "calls" / "log")
    line = (
        "set -e; cd; echo 1 > new; mv new .agent.json; mkdir .agent .cache/agent; echo 1 | tee .agent/a .cache/agent/b"
    )
    assert bench.run(f"{line}; {overwrite(log)}", bench.policy(trusted=True)).text == "1"
    assert [(bench.home / name).read_text() for name in (".agent.json", ".agent/a", ".cache/agent/b")] == ["1\n"] * 3
    assert log.read_text() == "changed\n"


def test_granting_everything_leaves_the_agent_its_logins(bench, file):
    login = put(bench.home / ".claude" / "login")
    bench.configure(read=("/", "~"))
    assert_protected(bench, file)
    assert bench.run(f"{overwrite(login)} && true > /dev/null", bench.policy(trusted=True)).exit.status == 0
    assert login.read_text() == "changed\n"


def test_files_that_come_and_go_beside_the_project_stop_no_launch(bench):
    def churn():
        for number in count():
            if done.is_set():
                return
            (bench.project.parent / f"passing{number}").touch()
            (bench.project.parent / f"passing{number - 30}").unlink(missing_ok=True)
            time.sleep(0.0002)

    done = threading.Event()
    (thread := threading.Thread(target=churn)).start()
    try:
        assert [bench.run("echo ran", bench.policy(trusted=True)).text for _ in range(5)] == ["ran"] * 5
    finally:
        done.set()
        thread.join()
