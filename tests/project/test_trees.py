import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoresearch.errors import AutoresearchError
from autoresearch.project.merge import merge_lines
from autoresearch.project.objects import Objects
from autoresearch.project.trees import Trees
from support.folders import ODD_NAME, write

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def lines(letters):
    return None if letters is None else "".join(f"{letter}\n" for letter in letters).encode()


@pytest.mark.parametrize(
    ("ours", "theirs", "merged"),
    [
        ("aBcd", "abCd", "aBCd"),
        ("acd", "abCd", "aCd"),
        ("abXcd", "abCd", "abXCd"),
        ("abXcd", "aBcd", "aBXcd"),
        ("Xabcd", "abcdY", "XabcdY"),
        ("aBCd", "aBcD", "aBCD"),
        ("abXcd", "abXCd", "abXCd"),
        ("abXcd", "aBXcd", "aBXcd"),
        ("abXcd", "abXYcd", "abXYcd"),
        ("aBXcd", "ABXcd", "ABXcd"),
        ("aBcd", "aXcd", None),
        ("aBcd", "aXBcd", None),
        ("acd", "Xcd", None),
        ("acd", "aBcd", None),
        ("abXcd", "abYcd", None),
        ("abXcd", "ad", None),
        ("abXcd", "abYCd", None),
    ],
)
def test_neighbouring_lines_merge_and_the_same_lines_conflict(ours, theirs, merged):
    assert merge_lines(lines("abcd"), lines(ours), lines(theirs)) == lines(merged)
    assert merge_lines(lines("abcd"), lines(theirs), lines(ours)) == lines(merged)


def test_a_merge_keeps_bytes_exact():
    base = b"\xef\xbb\xbfa\r\nb\xe9\rb\r\nc"
    assert merge_lines(base, base.replace(b"a", b"A"), base.replace(b"c", b"C")) == b"\xef\xbb\xbfA\r\nb\xe9\rb\r\nC"
    assert merge_lines(b"a\nb\n", b"a\nB", b"a\nb\nc\n") is None  # never "Bc"
    assert merge_lines(b"\0\na\nb\n", b"\0\nA\nb\n", b"\0\na\nB\n") is None


def test_a_long_file_of_repeated_lines_merges():
    def version(*changed):
        return b"".join(b"changed %d\n" % n if n in changed else b"line %d\n" % (n % 50) for n in range(5000))

    assert merge_lines(version(), version(7, 2500), version(2501, 4999)) == version(7, 2500, 2501, 4999)


@seeded
@given(st.lists(st.tuples(st.sampled_from(["", "ours", "theirs"]), st.integers(0, 3)), max_size=12))
def test_changes_to_different_lines_always_merge_and_can_be_undone(plan):
    def version(*sides):
        return b"".join(
            b"".join(b"new %d.%d\n" % (at, n) for n in range(count)) if side in sides else b"old %d\n" % at
            for at, (side, count) in enumerate(plan)
        )

    both = version("ours", "theirs")
    assert merge_lines(version(), version("ours"), version("theirs")) == both
    assert merge_lines(version("ours"), both, version()) in (version("theirs"), None)
    assert merge_lines(version(), both, version("theirs")) in (both, None)  # a repeat never doubles a line


@seeded
@given(*[st.text("abc", max_size=7).map(lines)] * 3)
def test_a_merge_does_not_depend_on_which_side_is_which(base, ours, theirs):
    assert merge_lines(base, ours, theirs) == merge_lines(base, theirs, ours)


@pytest.mark.parametrize(
    ("ours", "theirs", "merged"),
    [
        ({"d/a": "A\nb\n", "new": ""}, {"d/a": "a\nB\n", "b": None}, {"d/a": "A\nB\n", "new": "", "b": None}),
        ({"new": "1"}, {"new": "1", "b": None, "b/c": ""}, {"new": "1", "b": None, "b/c": ""}),
        ({"d/a": None}, {"d/c": ""}, {"d/a": None, "d/c": ""}),
        ({"new": "1"}, {"new": "2"}, None),
        ({"b": None}, {"b": "2"}, None),
        ({"new": ""}, {"new/inner": ""}, None),
        ({"d/c": ""}, {"d/a": None, "d": ""}, None),
    ],
)
def test_trees_merge_file_by_file(folder, ours, theirs, merged):
    base = folder.tree({"d/a": "a\nb\n", "b": "1"})
    sides = [folder.tree(side, base) for side in (ours, theirs)]
    expected = merged and folder.tree(merged, base)
    assert folder.trees.merge(base, *sides) == folder.trees.merge(base, *reversed(sides)) == expected


def test_editable_follows_the_tree_and_gives_only_exact_text(folder):
    files = {
        "a.py": "\ufeffa\r\n",
        "b.py": b"\0",
        "c.py": b"\xe9",
        "d/e.py": "e",
        ODD_NAME: "",
        "autoresearch.toml": "",
    }
    first = folder.tree(files)
    second = folder.tree({"a.py": None, "d/e.py": "E"}, first)
    for _ in range(2):
        assert folder.trees.editable(first, ["*"]) == {"a.py": "\ufeffa\r\n", "d/e.py": "e"}
        assert folder.trees.editable(second, ["*"]) == {"d/e.py": "E"}
    assert folder.trees.editable(first, ["*.py", "!d/*.py"]) == {"a.py": "\ufeffa\r\n"}


def test_unchanged_subtrees_are_never_read(folder, monkeypatch):
    base = folder.tree({"train.py": "a\nb\n"} | {f"lib/{number}/x.py": str(number) for number in range(40)})
    ours, theirs = (folder.tree({"train.py": text}, base) for text in ("A\nb\n", "a\nB\n"))
    folder.trees.editable(base, ["train.py"])
    reads, read = [], Objects.read
    monkeypatch.setattr(Objects, "read", lambda self, id: reads.append(id) or read(self, id))
    merged = folder.trees.merge(base, ours, theirs)
    assert folder.trees.changed(base, merged) == ["train.py"]
    assert folder.trees.editable(merged, ["train.py"]) == {"train.py": "A\nB\n"}
    assert len(reads) < 10


def test_git_can_apply_a_diff(folder):
    before, after = {"a b.py": "1\n2", "gone": "x\n"}, {"a b.py": "1\n3", "gone": None, "é/new": "y\n"}
    write(folder.project, before)
    diff = folder.trees.diff(folder.tree(before), folder.tree(after))
    subprocess.run(["git", "apply"], input=diff.encode(), cwd=folder.project, check=True)
    folder.snap(edit="*")
    assert folder.base == folder.tree(after)


def test_odd_names_and_bytes_come_out_as_valid_text(folder):
    old, new = folder.tree({ODD_NAME: b"\xff\n"}), folder.tree({ODD_NAME: b"\xfe\n"})
    assert folder.trees.changed(old, new) == ["caf\\xe9.txt"]
    assert "+\ufffd".encode() in folder.trees.diff(old, new).encode()


def test_a_tree_travels_whole_or_as_a_difference(folder):
    base = folder.tree({f"lib/{number}": f"{number**30}" for number in range(250)} | {"a/b": "1"})
    edited = folder.tree({"a/b": "2"}, base)
    worker = Trees(folder.root / "worker.git")
    whole, difference = folder.trees.export(base), folder.trees.export(edited, without=base)
    worker.receive(whole)
    assert edited not in worker
    worker.receive(difference)
    assert dict(worker.texts(edited)) == dict(folder.trees.texts(edited))
    assert len(difference) < len(whole) / 20


def test_a_damaged_store_says_so(folder):
    tree = folder.tree({"a": "1"})
    (folder.root / "trees.git/objects" / tree[:2] / tree[2:]).unlink()
    with pytest.raises(AutoresearchError, match="damaged"):
        Trees(folder.root / "trees.git").file(tree, "a")
