"""The read, search and edit tools, on real files."""

import asyncio
import os
from dataclasses import replace

import pytest

from autoresearch.agents.clock import CallClock
from autoresearch.agents.tools import ToolExecutor
from support.backend_caller import SECRET, TRAIN, BackendCaller


@pytest.fixture
def caller(tmp_path):
    caller = BackendCaller(tmp_path, "anthropic", "")
    caller.lay_out()
    return caller


def run(caller, tool, request=None, **arguments):
    return asyncio.run(ToolExecutor(request or caller.request(), CallClock(60)).run(tool, arguments))


def change(caller, path, old, new):
    return run(caller, "edit", changes=[{"path": path, "old": old, "new": new}])


def test_folders_are_listed_without_what_is_hidden(caller):
    assert run(caller, "read", path=".").text.split() == ["data/", "relay_agent.py", "train.py", "util.py"]
    assert run(caller, "read", path="data").text == "notes.txt"


def test_no_name_leads_to_something_hidden_or_outside(caller):
    (caller.root / "outside.txt").write_text(SECRET)
    (caller.copy / "up").symlink_to(caller.root)
    (caller.copy / "labels").symlink_to(caller.project / "data/labels")
    (caller.project / "data/env").symlink_to("../.env")
    (caller.project / "data/soft").symlink_to("labels")
    os.link(caller.project / ".env", caller.project / "data/hard")
    paths = ["../outside.txt", str(caller.root / "outside.txt"), "up/outside.txt", "up", "..", "labels/test.txt"]
    paths += ["data/env", "data/hard", "data/soft/test.txt", "data/labels", "data/labels/none", "data/soft/../../.env"]
    for path in paths:
        assert run(caller, "read", path=path) == (f"There is no {path} in the project.", True)
        assert run(caller, "search", text=SECRET, path=path).failed
    for path in (".", "data"):
        assert run(caller, "search", text=SECRET, path=path).text == "No line holds that text."


def test_an_input_inside_a_hidden_folder_stays_hidden(caller):
    (caller.project / "linked").symlink_to(caller.project / "data/labels")
    request = caller.request()
    request = replace(request, policy=replace(request.policy, inputs=(caller.project / "linked",)))
    assert run(caller, "read", request, path="linked/test.txt").failed


def test_search_is_literal_and_enters_inputs_only_when_asked(caller):
    assert run(caller, "search", text="PRINT(lr").text == "train.py:3: print(LR)"
    assert run(caller, "search", text="ten classes").text == "No line holds that text."
    assert run(caller, "search", text="ten classes", path="data").text == "data/notes.txt:1: ten classes"


def test_long_output_is_bounded_and_can_be_paged(caller):
    (caller.copy / "long.txt").write_text("".join(f"row {number}\n" for number in range(1, 20_001)))
    *rows, more = run(caller, "read", path="long.txt").text.splitlines()
    assert more == f"[More from line {len(rows) + 1}.]"
    assert run(caller, "read", path="long.txt", line=len(rows) + 1).text.startswith(f"row {len(rows) + 1}\n")
    assert len(run(caller, "search", text="row ").text.splitlines()) == 101


def test_odd_files_and_arguments_are_told_to_the_model(caller):
    os.mkfifo(caller.copy / "pipe")
    (caller.copy / "loop").symlink_to("loop")
    (caller.copy / "weights").write_bytes(b"\0\1")
    for path in ("pipe", "loop", "weights", "a\0b", "x" * 5000, "\ud800", "train.py/x", 3):
        assert run(caller, "read", path=path).failed
    assert not run(caller, "search", text="x").failed
    assert change(caller, "train.py", "LR = 0.1", "\ud800").failed
    assert run(caller, "edit", changes=[]).failed
    assert run(caller, "shell", line="ls").failed


def test_only_editable_files_in_the_copy_can_be_written(caller):
    (caller.copy / "models").mkdir()
    (caller.copy / "models/out").symlink_to(caller.project)
    (caller.copy / "models/util.py").symlink_to("../util.py")
    for path in (
        "util.py",
        "models/../util.py",
        "models/util.py",
        "models/out/train.py",
        "../train.py",
        "data/train.py",
    ):
        assert "may not be changed" in change(caller, path, "", "spoilt").text
    assert not change(caller, str(caller.copy / "models/new/net.py"), "", "fine").failed
    assert (caller.copy / "models/new/net.py").read_text() == "fine"


def test_an_edit_does_not_wait_on_a_pipe_or_leave_its_block(caller):
    (caller.copy / "models").mkdir()
    os.mkfifo(caller.copy / "models/pipe")
    assert "not a plain file" in change(caller, "models/pipe", "", "x").text
    (caller.copy / "train.py").write_text("a = 1\n# EVOLVE-BLOCK-START\nb = 1\n# EVOLVE-BLOCK-END\n")
    assert "only between" in change(caller, "train.py", "a = 1", "a = 2").text
    assert not change(caller, "train.py", "b = 1", "b = 2").failed


def test_the_notes_can_be_written_and_the_history_only_read(caller):
    notes, history = caller.root / "notes", caller.root / "history"
    for folder in notes, history:
        folder.mkdir()
    (history / "3.diff").write_text("+LR = 3")
    (notes / "link").symlink_to(caller.project / ".env")
    request = caller.request(notes=notes, history=history)

    def write(path):
        return run(caller, "edit", request, changes=[{"path": path, "old": "", "new": "A note."}])

    assert not write("$AUTORESEARCH_NOTES/notes.md").failed and (notes / "notes.md").read_text() == "A note."
    assert run(caller, "read", request, path="${AUTORESEARCH_HISTORY}/3.diff").text == "+LR = 3"
    assert all(write(path).failed for path in ("$AUTORESEARCH_HISTORY/3.diff", "$AUTORESEARCH_NOTES/link"))
    assert run(caller, "read", request, path="$AUTORESEARCH_NOTES/link").failed


@pytest.mark.parametrize(
    ("path", "old"), [("train.py", "LR"), ("train.py", "absent"), ("models/a", "a"), ("util.py", "")]
)
def test_an_edit_is_all_or_nothing(caller, path, old):
    changes = [{"path": "train.py", "old": "STEPS = 10", "new": "STEPS = 20"}, {"path": path, "old": old, "new": ""}]
    assert run(caller, "edit", changes=changes).failed
    assert (caller.copy / "train.py").read_text() == TRAIN


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\r\nb\r\nz\r\n", b"c\r\n\\1\r\nz\r\n"),
        (b"\xef\xbb\xbfa\nb", b"\xef\xbb\xbfc\n\\1"),
        (b"caf\xe9\r\na\nb\ny\n", b"caf\xe9\r\nc\n\\1\ny\n"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_edit_keeps_line_ends_marks_encodings_and_modes(caller, before, after, newline):
    path = caller.copy / "train.py"
    path.write_bytes(before)
    path.chmod(0o755)
    assert not change(caller, "train.py", f"a{newline}b", f"c{newline}\\1").failed
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (after, 0o755)
