"""When readings of one name may not be of one thing, and the setting that says which is meant."""

import re
from itertools import islice

from autoresearch.metrics.lines import NEUTRAL, Reading, setting
from autoresearch.metrics.numbers import Unreadable, Value

_SPLIT = re.compile(
    r"(?<![\w/.-])(?:(train(?:ing)?)|(test(?:ing)?)|(val|valid|validation|dev|eval))(_\d+)?(?![\w/-]|\.\w)", re.I
)
_SUMMARY = re.compile(r"(mean|avg|average|macro|micro|weighted|overall|cv) ", re.IGNORECASE)
_WORD = re.compile(r"(?<![\w/.%-])[^\W\d][\w-]*+(?:/\d++)*+(?![/.]\w)")
_IS_NEUTRAL = re.compile(rf"(?:{NEUTRAL}|ckpt|checkpoint|round)[\d_-]*|nan|inf", re.IGNORECASE)


class Subjects:
    """What the words before a name say that it was measured on."""

    def __init__(self) -> None:
        self._by_split: dict[tuple[object, ...], tuple[str, Reading]] = {}
        self._latest: list[Reading] = []
        self._count = 0

    def add(self, reading: Reading) -> None:
        self._latest, self._count = [*self._latest[-1:], reading], self._count + 1
        if splits := [*_SPLIT.finditer(reading.before)]:
            *kinds, number = splits[-1].groups()
            self._by_split[(*map(bool, kinds), number and number[:3])] = splits[-1][0], reading

    def doubt(self, *, thorough: bool) -> str | None:
        """`thorough` adds a test that a status word can trip now and then, so it is only for the baseline."""
        if len(self._by_split) > 1 and _SPLIT.search(self._latest[-1].before):
            return _choice(list(self._by_split.values()))
        if thorough and len(self._latest) == 2:
            first, second = ([*filter(_is_telling, _WORD.findall(each.before))] for each in self._latest)
            differing = [pair for pair in zip(first, second, strict=False) if pair[0] != pair[1]]
            if len(first) == len(second) and len(differing) == 1:
                is_counter = (
                    self._count > 2 and len({re.sub(r"(?<![/\d])\d+$", "", each) for each in differing[0]}) == 1
                )
                return None if is_counter else _choice(list(zip(differing[0], self._latest, strict=True)))
        return None


def _is_telling(word: str) -> bool:
    return not _IS_NEUTRAL.fullmatch(word)


def _choice(candidates: list[tuple[str, Reading]]) -> str:
    if not all(reading.lead and word in reading.before.rpartition("\n")[2] for word, reading in candidates):
        subjects = " and for ".join(word for word, _ in candidates)
        return f"is given for {subjects}; give each a name of its own"
    options = (
        f"For {word} ({_shown(each)}): {setting(each.lead, subject=word, after='(' * each.is_average)}"
        for word, each in candidates
    )
    return f"is printed for more than one thing. {' '.join(options)}"


def conflict(firm: Reading, loose: Reading) -> Unreadable | None:
    """A later mention in a looser form is harmless only if it gives the same number."""
    ours, theirs = firm.value, loose.value
    if isinstance(ours, Value) and isinstance(theirs, Value) and _agree(ours, theirs):
        return None
    options = (
        f"For {_shown(each)}: {setting(each.lead, after='(' * each.is_average)}" for each in (firm, loose) if each.lead
    )
    what = theirs.cause if isinstance(theirs, Unreadable) else f"follows another value, {_shown(firm)}, in another form"
    return Unreadable(f"{loose.lead}{_shown(loose)}", f"{what}. {' '.join(options)}")


def summarized(plain: Reading, later: Reading) -> str | None:
    """A last value that is followed by a mean of such values is likely that of one fold or class."""
    if not _SUMMARY.match(later.name) or not plain.lead or not plain.before.strip():
        return None
    own = setting(plain.lead, subject="".join(_WORD.findall(plain.before.rpartition("\n")[2])[:1]))
    return f'is followed by {later.name}. For that: metric = "{later.name}" For the last plain one: {own}'


def candidates(mention: str) -> str:
    """For the rest of a line that starts with the name, and fits no form."""
    numbers = islice(re.finditer(r"(?<![\w.@-])-?\d[\d.]*", mention), 3)
    options = (f"For {each[0]}: {setting(mention[: each.start()])}" for each in numbers if each.start())
    return f"A line names it in a form that is not read: {mention!r}. {' '.join(options)}"


def _agree(one: Value, other: Value) -> bool:
    """As far as their digits go."""
    return abs(one.number - other.number) <= max(one.step, other.step, 1e-12 * abs(one.number)) * 0.5001


def _shown(reading: Reading) -> str:
    return f"{reading.value.number:g}" if isinstance(reading.value, Value) else reading.value.text
