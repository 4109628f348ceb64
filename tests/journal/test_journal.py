from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoresearch import AutoresearchError, UsageError
from autoresearch.journal.events import FORMAT, Noticed
from autoresearch.journal.file import Journal, has_writer, read_events, read_state
from support.journals import Story


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    story = Story(tmp_path_factory.mktemp("project")).baseline()
    story.propose("An idea with é and \u2028 in it")
    return story.folder.journal


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.data(), st.text())
def test_cut_at_any_byte_it_opens_at_the_last_whole_event_and_goes_on(whole, data, text):
    content, path = whole.read_bytes(), whole.with_name("cut.jsonl")
    cut = content[: data.draw(st.integers(content.index(b"\n") + 1, len(content)))]
    path.write_bytes(cut)
    survivors = read_events(whole)[: cut.count(b"\n")]
    assert read_events(path) == survivors and path.read_bytes() == cut, "a reader changes nothing"
    with closing(Journal(path)) as journal:
        journal.append(notice := Noticed(text=text))
    assert read_events(path) == [*survivors, notice]


def test_a_second_writer_is_refused_and_readers_always_work(whole):
    with closing(Journal(whole)):
        with pytest.raises(UsageError, match="Another process"):
            Journal(whole)
        assert has_writer(whole) and read_state(whole).baseline
    assert not has_writer(whole)


def test_a_newer_format_is_refused_by_name_and_untouched(tmp_path):
    content = b'{"type": "unheard_of", "format": %d}\n{"torn' % (FORMAT + 1)
    (path := tmp_path / "journal.jsonl").write_bytes(content)
    with pytest.raises(UsageError, match=f"format {FORMAT + 1}"):
        Journal(path)
    assert path.read_bytes() == content


def test_damage_in_the_middle_is_named_and_nothing_is_trimmed(whole, tmp_path):
    first, _, *rest = whole.read_bytes().splitlines(keepends=True)
    (path := tmp_path / "journal.jsonl").write_bytes(content := b"".join([first, b"\0\0\0\n", *rest]))
    with pytest.raises(AutoresearchError, match="Line 2"):
        Journal(path)
    assert path.read_bytes() == content
