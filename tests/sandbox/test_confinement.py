"""What both mechanisms must refuse, what the user is then told, and that the named setting helps."""

import shlex
import socket
import subprocess
from dataclasses import replace

import pytest

from autoresearch.sandbox.scratch import remove_scratch
from support.confined import cat, overwrite, put, python


def test_writes_go_to_the_copy_and_temp(bench):
    assert not bench.run('mkdir -p a b; echo 1 > a/f; mv a/f b/f; ln b/f a/f; echo 2 > "$TMPDIR/f"').text
    assert (bench.copy / "a/f").read_text() + (bench.temp / "f").read_text() == "1\n2\n"


def test_the_project_and_the_store_are_out_of_reach(bench):
    files = [put(bench.project / name) for name in ("score.py", ".autoresearch/runs/a/journal.jsonl", ".git/HEAD")]
    for file in files:
        assert bench.run(cat(file)).refusal
        bench.run(f"{overwrite(file)}; rm -f {shlex.quote(str(file))}")
        assert file.read_text() == "dummy-secret"


def test_other_copies_are_out_of_reach(bench):
    other = put(bench.copy.parent / "other" / "train.py")
    for policy in bench.policy(), bench.policy(trusted=True):
        assert bench.run(cat(other), policy).refusal
        assert bench.run(overwrite(other), policy).refusal


def test_outside_paths_need_their_setting(bench, tmp_path):
    file = put(tmp_path / "elsewhere" / "data.csv")
    assert "sandbox.read" in bench.run(cat(file)).refusal
    bench.configure(read=(str(file.parent),))
    assert bench.run(cat(file)).text == "dummy-secret"
    assert "sandbox.write" in bench.run(overwrite(file)).refusal
    bench.configure(write=(str(file.parent),))
    bench.run(overwrite(file))
    assert file.read_text() == "changed\n"


def test_a_write_beside_the_project_does_not_land(bench):
    ran = bench.run(overwrite(bench.project.parent / "checkpoint"))
    assert not (bench.project.parent / "checkpoint").exists()
    assert ran.exit.status == 0 or "sandbox.write" in ran.refusal  # bubblewrap's private /tmp takes it


def test_inputs_are_read_only_unless_granted(bench):
    file = put(bench.project / "data" / "train.csv", "rows")
    bench.declare(inputs=("data",))
    assert bench.run(f"ls data/; cat data/train.csv; {cat(file)}").text == "train.csv\nrowsrows"
    assert "sandbox.write" in bench.run(overwrite("data/new.npy")).refusal
    bench.configure(write=("data",))
    bench.run(overwrite("data/new.npy"))
    assert (file.parent / "new.npy").exists()


def test_an_input_may_link_to_another_disk(bench, tmp_path):
    put(tmp_path / "disk" / "train.csv", "rows")
    put(tmp_path / "disk" / "labels" / "val.csv")
    (bench.project / "data").symlink_to(tmp_path / "disk")
    bench.declare(inputs=("data",), hidden=("data/labels",))
    assert bench.run("cat data/train.csv").text == "rows"
    assert bench.run("cat data/labels/val.csv").refusal
    assert bench.run(cat(tmp_path / "disk/labels/val.csv")).refusal


def test_a_project_may_be_reached_through_a_link(bench, tmp_path):
    put(bench.project / "data" / "train.csv", "rows")
    (tmp_path / "shortcut").symlink_to(bench.project.parent)
    bench.project = tmp_path / "shortcut" / bench.project.name
    bench.declare(inputs=("data",))
    assert bench.run(f"cat data/train.csv; {cat(bench.project / 'data/train.csv')}").text == "rowsrows"


def test_hidden_paths_by_name_and_by_link(bench):
    put(bench.project / "data" / "train.csv", "rows")
    names = ("labels/val.csv", "data/val.csv", "data/test/cat.png")
    files = [put(bench.project / name) for name in names]
    bench.declare(inputs=("data",), hidden=("labels", "data/val.csv", "data/test"))
    for policy in bench.policy(), bench.policy(trusted=True):
        assert bench.run("cat data/train.csv", policy).text == "rows"
        assert "cat.png" not in bench.run("ls data/test/", policy).stdout
        for name, file in zip(names, files, strict=True):
            assert "task.hidden" in bench.run(cat(name), policy).refusal
            quoted = shlex.quote(str(file))
            assert bench.run(
                f"cat {quoted}; ln {quoted} hard; cat hard; ln -sf {quoted} soft; cat soft", policy
            ).refusal


@pytest.mark.parametrize("hidden", ["digits/labels", "digits/labels/val.csv"])
def test_hiding_part_of_a_package_leaves_it_importable(bench, tmp_path, hidden, monkeypatch):
    site = tmp_path / "site-packages"
    put(site / "digits/__init__.py", "print('imported')")
    labels = put(site / "digits/labels/val.csv")
    monkeypatch.setenv("PYTHONPATH", str(site))
    bench.declare(hidden=(str(site / hidden),))
    for policy in bench.policy(), bench.policy(trusted=True):
        assert bench.run(python("import digits"), policy).text == "imported"
        assert bench.run(f"{cat(labels)}; ln {labels} hard; mv {site / hidden} moved; cat hard moved", policy).refusal
        bench.run(overwrite(labels), policy)
        assert labels.read_text() == "dummy-secret"


def test_hidden_in_a_system_folder_and_a_download_cache(bench):
    cached = put(bench.home / ".cache/autoresearch/labels/val.csv")
    put(bench.home / ".cache/autoresearch/train.csv", "rows")
    bench.declare(hidden=("/etc/passwd", str(cached.parent), "/no/such/path"))
    for policy in bench.policy(), bench.policy(first_run=True):
        assert bench.run("test -r /etc/group && cat ~/.cache/autoresearch/train.csv", policy).text == "rows"
        for line in cat("/etc/passwd"), cat(cached), "cat ~/.cache/autoresearch/labels/val.csv":
            assert "task.hidden" in bench.run(line, policy).refusal


def test_the_scorer_reads_hidden_paths_but_no_secret(bench, tmp_path):
    put(bench.project / "labels" / "val.csv", "near ")
    put(bench.project / ".env")
    far = put(tmp_path / "far.csv", "far")
    bench.declare(hidden=("labels", str(far)), secrets=(".env",))
    bench.link("labels")
    scorer = bench.policy(scorer=True)
    assert bench.run(f"cat labels/val.csv; {cat(far)}", scorer).text == "near far"
    assert bench.run(overwrite("labels/val.csv"), scorer).refusal
    assert bench.run(cat(bench.project / ".env"), scorer).refusal


@pytest.mark.parametrize("work_tree", [False, True])
def test_git_history_above_the_project_is_hidden(bench, tmp_path, work_tree):
    store = tmp_path / "main" / ".git" if work_tree else bench.project.parent / ".git"
    blob = put(store / "objects" / "labels")
    if work_tree:
        put(bench.project / ".git", f"gitdir: {store}/worktrees/mine\n")
    assert bench.run(cat(blob), bench.policy(trusted=True)).refusal


def test_a_dot_env_file_needs_its_setting(bench):
    put(bench.project / ".env")
    bench.declare(secrets=(".env",))
    assert "sandbox.read" in bench.run("cat .env").refusal
    bench.configure(read=(".env",))
    assert bench.run("cat .env").text == "dummy-secret"


def test_an_output_folder_shows_its_files_when_granted(bench):
    put(bench.project / "checkpoints/start.pt", "weights")
    (bench.copy / "checkpoints").mkdir()
    assert "sandbox.read" in bench.run("cat checkpoints/start.pt").refusal
    bench.configure(read=("checkpoints/",))
    assert bench.run("cat checkpoints/start.pt").text == "weights"


def test_a_cloned_input_can_be_listed_without_its_history(bench):
    put(bench.project / "vendor/library.py")
    put(bench.project / "vendor/.git/packed")
    bench.declare(inputs=("vendor",), secrets=("vendor/.git",))
    assert bench.run("ls vendor/").text == "library.py"
    assert bench.run("cat vendor/.git/packed").refusal


def test_secrets_in_the_home_folder(bench, monkeypatch):
    put(bench.home / ".cache/huggingface/hub/model", "weights")
    put(bench.home / ".cargo/bin/tool", "tool")
    put(bench.home / ".cargo/lib/anything")  # so that all of .cargo counts as a toolchain
    put(bench.home / ".deploy/bin/tool")
    monkeypatch.setenv("PATH", f"{bench.home}/.cargo/bin:{bench.home}/.deploy/bin:{bench.home}", prepend=":")
    names = ".ssh/id_rsa", ".cache/huggingface/token", ".cargo/credentials.toml", ".deploy/login", "notes.txt"
    files = [put(bench.home / name) for name in names]
    assert bench.run("cat ~/.cache/huggingface/hub/model ~/.cargo/bin/tool").text == "weightstool"
    for name, file in zip(names, files, strict=True):
        assert "sandbox.read" in bench.run(f"{cat(file)}; cat ~/{name}").refusal


def test_granting_the_home_folder_leaves_credentials_closed(bench):
    put(bench.home / "notes.txt", "notes")
    put(bench.home / ".ssh/id_rsa")
    bench.configure(read=("~",))
    assert bench.run("mkdir -p ~/.cache/tool && cat ~/notes.txt").text == "notes"
    assert bench.run("cat ~/.ssh/id_rsa").refusal
    bench.configure(read=("~", "~/.ssh"))
    assert bench.run("cat ~/.ssh/id_rsa").text == "dummy-secret"


def test_granting_everything_leaves_hidden_paths_closed(bench, tmp_path):
    labels, rows = put(tmp_path / "labels.csv"), put(tmp_path / "rows.csv", "rows")
    bench.configure(read=("/",))
    bench.declare(hidden=(str(labels),))
    assert bench.run(cat(rows)).text == "rows"
    assert bench.run(cat(labels)).refusal and bench.run(overwrite(rows)).refusal


def test_other_processes_are_out_of_reach(bench):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"KEY": "dummy-secret"}, cwd=bench.project) as other:
        put(bench.project / "labels.csv")
        assert bench.run(f"cat /proc/{other.pid}/environ /proc/{other.pid}/cwd/labels.csv").refusal


def test_a_granted_folder_swapped_for_a_link_grants_nothing(bench, tmp_path):
    file = put(tmp_path / "elsewhere" / "file")
    (bench.temp / "out").symlink_to(file.parent)
    assert bench.run(cat(file), replace(bench.policy(), write=(bench.temp / "out",))).refusal


def test_tool_caches_last_for_one_evaluation(bench):
    assert bench.run("mkdir -p ~/.cache/tool ~/.triton && echo kept > ~/.triton/f").exit.status == 0
    assert bench.run("cat ~/.triton/f").text == "kept"
    remove_scratch(bench.temp)
    bench.temp.mkdir()
    assert bench.run("cat ~/.triton/f").refusal
    assert [path.name for path in bench.home.iterdir()] == ["work"]


def test_only_the_first_run_fills_download_caches(bench, tmp_path, monkeypatch):
    (tmp_path / "big disk" / "hub").mkdir(parents=True)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "big disk"))
    files = "~/.cache/huggingface/hub/f ~/.cache/autoresearch/f ~/nltk_data/f"
    assert bench.run(f"echo 1 | tee {files}", bench.policy(first_run=True)).text == "1"
    assert (tmp_path / "big disk/hub/f").exists() and not (bench.home / "nltk_data").exists()
    remove_scratch(bench.temp)
    bench.temp.mkdir()
    assert "sandbox.write" in bench.run(f"echo 2 | tee {files}").refusal
    assert bench.run(f"cat {files}").text.split() == ["1"] * 3


def test_what_the_first_run_downloads_can_be_hidden(bench):
    bench.declare(hidden=(str(bench.home / ".cache/huggingface/hub/labels"),))
    line = "cd ~/.cache/huggingface/hub && echo rows > train && echo dummy-secret > labels"
    assert bench.run(line, bench.policy(first_run=True)).exit.status == 0
    assert bench.run("cat ~/.cache/huggingface/hub/train").text == "rows"
    assert "task.hidden" in bench.run("cat ~/.cache/huggingface/hub/labels").refusal


def test_the_datasets_cache_takes_locks_and_keeps_none(bench):
    cache = put(bench.home / ".cache/huggingface/datasets/mnist/train.arrow", "rows").parent
    put(cache / "builder.lock", "")
    line = "cd ~/.cache/huggingface/datasets/mnist && echo 1 | tee builder.lock > mapped.arrow && cat train.arrow"
    assert bench.run(line).text == "rows"
    assert {path.name: path.read_text() for path in cache.iterdir()} == {"train.arrow": "rows", "builder.lock": ""}


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["tcp", "udp"])
def test_the_network_needs_its_setting(bench, kind):
    with socket.socket(type=kind) as listener:
        listener.bind(("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            listener.listen()
        receive = listener.accept if kind == socket.SOCK_STREAM else lambda: listener.recv(9)
        listener.setblocking(False)
        code = f"import socket; s = socket.socket(type={kind.value}); s.connect({listener.getsockname()}); s.send(b'x')"

        ran = bench.run(python(code))
        assert kind == socket.SOCK_DGRAM or "sandbox.network" in ran.refusal
        with pytest.raises(BlockingIOError):
            receive()

        listener.settimeout(30)
        for policy in bench.policy(first_run=True), bench.policy(trusted=True), replace(ran.policy, network=True):
            assert bench.run(python(code), policy).exit.status == 0
            assert receive()


def test_a_trusted_program_keeps_home_and_environment_but_not_the_project(bench, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", "key ")
    login, code = put(bench.home / ".claude" / "login", "login"), put(bench.project / "train.py")
    trusted = bench.policy(trusted=True)
    line = 'printf "$AGENT_KEY"; cat ~/.claude/login; touch ~/.claude/new edited "$(mktemp)"'
    assert bench.run(line, trusted).text == "key login"
    assert (login.parent / "new").exists() and (bench.copy / "edited").exists()
    bench.run(f"{overwrite(code)}; {overwrite(bench.project / 'new')}", trusted)
    assert code.read_text() == "dummy-secret" and not (bench.project / "new").exists()
