"""The read, search and edit tools, on real files."""

import asyncio
import os
from dataclasses import replace

import pytest

from autoresearch.agents.tools import ToolExecutor
from support.agent_bench import SECRET, TRAIN, Bench


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path, "anthropic", "")
    bench.lay_out()
    return bench


def run(bench, tool, request=None, **arguments):
    return asyncio.run(ToolExecutor(request or bench.request()).run(tool, arguments))


def change(bench, path, old, new):
    return run(bench, "edit", changes=[{"path": path, "old": old, "new": new}])


def test_folders_are_listed_without_what_is_hidden(bench):
    assert run(bench, "read", path=".").text.split() == ["data/", "relay_agent.py", "train.py", "util.py"]
    assert run(bench, "read", path="data").text == "notes.txt"


def test_no_name_leads_to_something_hidden_or_outside(bench):
    (bench.root / "outside.txt").write_text(SECRET)
    (bench.copy / "up").symlink_to(bench.root)
    (bench.copy / "labels").symlink_to(bench.project / "data/labels")
    (bench.project / "data/env").symlink_to("../.env")
    (bench.project / "data/soft").symlink_to("labels")
    os.link(bench.project / ".env", bench.project / "data/hard")
    paths = ["../outside.txt", str(bench.root / "outside.txt"), "up/outside.txt", "up", "..", "labels/test.txt"]
    paths += ["data/env", "data/hard", "data/soft/test.txt", "data/labels", "data/labels/none", "data/soft/../../.env"]
    for path in paths:
        assert run(bench, "read", path=path) == (f"There is no {path} in the project.", True)
        assert run(bench, "search", text=SECRET, path=path).failed
    for path in (".", "data"):
        assert run(bench, "search", text=SECRET, path=path).text == "No line holds that text."


def test_an_input_inside_a_hidden_folder_stays_hidden(bench):
    (bench.project / "linked").symlink_to(bench.project / "data/labels")
    request = bench.request()
    request = replace(request, policy=replace(request.policy, inputs=(bench.project / "linked",)))
    assert run(bench, "read", request, path="linked/test.txt").failed


def test_search_is_literal_and_enters_inputs_only_when_asked(bench):
    assert run(bench, "search", text="PRINT(lr").text == "train.py:3: print(LR)"
    assert run(bench, "search", text="ten classes").text == "No line holds that text."
    assert run(bench, "search", text="ten classes", path="data").text == "data/notes.txt:1: ten classes"


def test_long_output_is_bounded_and_can_be_paged(bench):
    (bench.copy / "long.txt").write_text("".join(f"row {number}\n" for number in range(1, 20_001)))
    *rows, more = run(bench, "read", path="long.txt").text.splitlines()
    assert more == f"[More from line {len(rows) + 1}.]"
    assert run(bench, "read", path="long.txt", line=len(rows) + 1).text.startswith(f"row {len(rows) + 1}\n")
    assert len(run(bench, "search", text="row ").text.splitlines()) == 101


def test_odd_files_and_arguments_are_told_to_the_model(bench):
    os.mkfifo(bench.copy / "pipe")
    (bench.copy / "loop").symlink_to("loop")
    (bench.copy / "weights").write_bytes(b"\0\1")
    for path in ("pipe", "loop", "weights", "a\0b", "x" * 5000, "\ud800", "train.py/x", 3):
        assert run(bench, "read", path=path).failed
    assert not run(bench, "search", text="x").failed
    assert change(bench, "train.py", "LR = 0.1", "\ud800").failed
    assert run(bench, "edit", changes=[]).failed
    assert run(bench, "shell", line="ls").failed


def test_only_editable_files_in_the_copy_can_be_written(bench):
    (bench.copy / "models").mkdir()
    (bench.copy / "models/out").symlink_to(bench.project)
    (bench.copy / "models/util.py").symlink_to("../util.py")
    for path in (
        "util.py",
        "models/../util.py",
        "models/util.py",
        "models/out/train.py",
        "../train.py",
        "data/train.py",
    ):
        assert "may not be changed" in change(bench, path, "", "spoilt").text
    assert not change(bench, str(bench.copy / "models/new/net.py"), "", "fine").failed
    assert (bench.copy / "models/new/net.py").read_text() == "fine"


@pytest.mark.parametrize(
    ("path", "old"), [("train.py", "LR"), ("train.py", "absent"), ("models/a", "a"), ("util.py", "")]
)
def test_an_edit_is_all_or_nothing(bench, path, old):
    changes = [{"path": "train.py", "old": "STEPS = 10", "new": "STEPS = 20"}, {"path": path, "old": old, "new": ""}]
    assert run(bench, "edit", changes=changes).failed
    assert (bench.copy / "train.py").read_text() == TRAIN


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\r\nb\r\nz\r\n", b"c\r\n\\1\r\nz\r\n"),
        (b"\xef\xbb\xbfa\nb", b"\xef\xbb\xbfc\n\\1"),
        (b"caf\xe9\r\na\nb\ny\n", b"caf\xe9\r\nc\n\\1\ny\n"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_edit_keeps_line_ends_marks_encodings_and_modes(bench, before, after, newline):
    path = bench.copy / "train.py"
    path.write_bytes(before)
    path.chmod(0o755)
    assert not change(bench, "train.py", f"a{newline}b", f"c{newline}\\1").failed
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (after, 0o755)
