import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoresearch.text import dollars, estimate, number, plain, shorten, spend, title


@pytest.mark.parametrize(
    "text",
    [
        "\x1b[31mred\x1b[0m",
        "\x1b]0;a new title\x07red",
        "\x1b]8;;file:///\x1b\\red\x1b]8;;\x1b\\",
        "\x1bcr\x08e\x00d\x9b",
        "\u202ered\ud800",
    ],
)
def test_escapes_and_control_characters_are_removed(text):
    assert plain(text) == "red"


@settings(derandomize=True, max_examples=60, database=None, deadline=None)
@given(st.text("\x1b[]\\;0m\x07\r\n\t\x9bé😀"))
def test_only_newlines_and_tabs_are_left_of_the_control_characters(text):
    assert {each for each in plain(text) if unicodedata.category(each) == "Cc"} <= {"\n", "\t"}


@pytest.mark.parametrize("text", ["Use Adam\nbecause", "\n\n## Use Adam", "**Use Adam**\n", "---\nUse   Adam"])
def test_a_title_is_the_first_line_with_words(text):
    assert title(text) == "Use Adam"


@pytest.mark.parametrize(
    ("value", "shown"),
    [(0.969686, "0.969686"), (0.1 + 0.2, "0.3"), (-0.0, "0"), (12345678.9, "12345679"), (9e-7, "9e-07")],
)
def test_numbers(value, shown):
    assert number(value) == shown


def test_an_estimate_has_the_digits_that_its_interval_supports():
    assert estimate(0.936133, 0.93321, 0.939055) == ("0.9361", "0.9332 to 0.9391")
    assert estimate(1520.4, 1400.2, 1640.6) == ("1520", "1400 to 1641")
    assert estimate(0.5, 0.5, 0.5) == estimate(0.5, None, None) == ("0.5", "")


def test_an_unknown_or_small_cost_is_not_shown_as_nothing():
    assert [dollars(None), spend(0, True), spend(1.2, True)] == ["unknown", "unknown", "at least $1.20"]
    assert [dollars(0), dollars(0.0012), dollars(0.00002)] == ["$0.00", "$0.0012", "$0.00002"]


def test_a_long_text_keeps_its_head_and_tail():
    assert shorten("ab" + "-" * 100 + "yz", 4) == "ab\n[100 characters left out]\nyz"
