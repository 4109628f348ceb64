"""For code with no tune comments: the Python constants that look like hyperparameters, and a likely range for each."""

import ast
import math
import re
from collections.abc import Iterator

from autoresearch.project.scope import parse_python
from autoresearch.tuner.ranges import NUMBER, POWER, Knob, Range, is_whole, number


def _words(alternatives: str) -> re.Pattern[str]:
    """Matches whole words of a name that `_spaced` has taken apart."""
    return re.compile(rf"\b(?:{alternatives})s?\b")


_ALWAYS_FIXED = _words(
    "seed|random state|rng|budget|timeout|deadline|time limit|(?:max|train|training) time|seconds"
    "|(?:split|train) (?:frac|fraction|ratio|split)"
)
_EVALUATION = _words("eval|evaluation|val|valid|validation|test|holdout")
_AMOUNT = _words("size|n|num|count|batch|batche|step|iter|token|sample|episode|example|frac|fraction|ratio|split")
_NOT_TUNED = _words(
    "log|print|save|checkpoint|ckpt|every|interval|worker|thread|port|vocab|classe|input|output|in|out|image"
    "|img|seq|sequence|context|mean|std|best|version|tol|tolerance|limit"
)

_LEARNING_RATE = _words("lr|learning rate|step size|eta")
_PENALTY = _words("weight decay|wd|l1|l2|reg|regularization|penalty")
_DROPOUT = _words("dropout|drop|smoothing")
_MOMENTUM = _words("momentum|beta|rho|ema|discount|decay|gamma|cooling")
_FRACTION = _words("ratio|prob|probability|subsample|colsample|rate|threshold")
_SURE_SIZE = _words("batch|batchsize|minibatch|bs|estimator|max depth|neighbor")
_SIZE = _words(
    "hidden|width|depth|layer|unit|neuron|channel|filter|dim|embd|embed|embedding|d model|tree|leave|leaf"
    "|neighbour|component|k|warmup|patience|population|beam|block size|chunk|tile|rank|aspect ratio|degree"
)
_COEFFICIENT = _words(
    "alpha|beta|gamma|lambda|lam|sigma|tau|c|eps|epsilon|temperature|temp|scale|weight|coef|coeff|factor|clip"
    "|margin|decay|ratio|threshold|gain|strength"
)


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z]{2})(?=\d)|[\W_]+", " ", name).lower()


def off_limits(name: str) -> bool:
    """Seeds, budgets and evaluation sizes: changing them moves the metric without making anything better."""
    words = _spaced(name)
    return bool(_ALWAYS_FIXED.search(words) or (_EVALUATION.search(words) and _AMOUNT.search(words)))


def guess_knobs(path: str, text: str) -> list[Knob]:
    source = text.removeprefix("\ufeff")
    if not (module := parse_python(source)):
        return []
    starts = [len(text) - len(source), *(match.end() for match in re.finditer(r"\r\n?|\n", text))]

    def offset(line: int, column: int) -> int:  # a node's columns count bytes
        start = starts[line - 1]
        return start + len(text[start : start + column].encode()[:column].decode())

    knobs = []
    for name, node, declared in _named_values(module):
        if not isinstance(node, ast.Constant | ast.BinOp) or node.end_col_offset is None:
            continue
        start = offset(node.lineno, node.col_offset)
        literal = text[start : offset(node.end_lineno or node.lineno, node.end_col_offset)]
        if re.fullmatch(NUMBER, literal) and (domain := _likely_range(name, literal, declared)):
            knobs.append(Knob(path, node.lineno, name, start, literal, domain))
    return sorted(knobs, key=lambda knob: knob.start)


def _named_values(module: ast.Module) -> Iterator[tuple[str, ast.expr | None, bool]]:
    """Each value that has a name, and whether it is declared as a setting, not just used inside the code."""
    settings = [module, *(node for node in module.body if isinstance(node, ast.ClassDef | ast.If))]
    declared = {statement for scope in settings for statement in scope.body}
    for node in ast.walk(module):
        match node:
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
                yield name, node.value, node in declared or name.isupper()
            case ast.Call(func=ast.Attribute(attr="add_argument"), args=[*_, ast.Constant(str(flag))]):
                yield from ((flag.lstrip("-"), each.value, True) for each in node.keywords if each.arg == "default")
            case ast.Call():
                yield from ((each.arg, each.value, False) for each in node.keywords if each.arg)
            case ast.Dict():
                for key, value in zip(node.keys, node.values, strict=True):
                    if isinstance(key, ast.Constant) and isinstance(key.value, str):
                        yield key.value, value, False


def _likely_range(name: str, literal: str, declared: bool) -> Range | None:
    words, value = _spaced(name), number(literal)
    if _EVALUATION.search(words) or _NOT_TUNED.search(words) or not 0 <= value < 1e15:
        return None
    if is_whole(literal):
        # Inside the code a size is too often a fact about the data, like `dim=1`.
        size = _SURE_SIZE.search(words) or (declared and (_SIZE.search(words) or _COEFFICIENT.search(words)))
        return _sizes(literal) if size and value > 0 else None
    if declared and "frac" in words and value <= 1:  # checked first, since FINAL_LR_FRAC is no learning rate
        return Range(0.0, 1.0)
    if _LEARNING_RATE.search(words) and not _MOMENTUM.search(words):
        return _around(value, 30)
    if _PENALTY.search(words):
        return _around(value, 30) or Range(1e-6, 1e-1, log=True)
    if _DROPOUT.search(words) and value < 1:
        return Range(0.0, max(0.5, value))
    if (declared or "momentum" in words) and _MOMENTUM.search(words) and 0.5 <= value < 1:
        return Range(round(max(0.0, 1 - 5 * (1 - value)), 12), round(1 - (1 - value) / 5, 12))
    if "momentum" in words and value < 1:
        return Range(0.0, 0.95)
    if declared and _FRACTION.search(words) and value <= 1:
        return _around(value, 10) if 0 < value < 0.05 else Range(value / 4, 1.0)
    return _around(value, 10) if declared and _COEFFICIENT.search(words) else None


def _around(value: float, factor: int) -> Range | None:
    return Range(float(f"{value / factor:.1g}"), float(f"{value * factor:.1g}"), log=True) if value else None


def _sizes(literal: str) -> Range:
    value, power = number(literal), re.match(POWER, literal)
    low, high = max(1.0, float(math.ceil(value / 4))), value * 4
    if power or (value >= 16 and math.log2(value).is_integer()):  # it often must stay divisible by other sizes
        return Range(low, high, True, "power", power[0] if power else "")
    return Range(low, high, True, "whole")
