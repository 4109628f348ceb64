"""A project's source files, and which of them an agent should be offered."""

import ast
import os
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from autoresearch.onboarding.draft import parse_python, read
from autoresearch.project.files import is_environment
from autoresearch.project.paths import is_dataset, is_output, is_product, is_source, matcher

C_SUFFIXES = ("c", "h", "cc", "cpp", "cxx", "hh", "hpp", "cu", "cuh")
SOURCE_SUFFIXES = ("py", *C_SUFFIXES, "rs", "go", "java", "js", "ts", "rb", "jl", "zig")
VENDORED = tuple(f"**/{name}/**" for name in ("third_party", "thirdparty", "3rdparty", "extern", "external", "vendor"))
_TESTS = (
    "**/tests/**",
    "**/test/**",
    "**/testing/**",
    "conftest.py",
    "test_*",
    "*[_.-]test[_.s]*",
    "*_unittest.*",
    "*Test.*",
)
_BENCHMARKS = ("**/bench*/**", "bench*", "*[_-]bench*", "*Bench*")
_JUDGES = _TESTS + _BENCHMARKS
_MOST_FOLDERS = 5_000
_MOST_MODULES = 10  # of one package, before a single pattern stands for them


def source_files(folder: Path) -> list[str]:
    """Their paths, outside environments, data and build products."""
    found: list[str] = []
    for parent, folders, names in islice(os.walk(folder), _MOST_FOLDERS):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") and not is_environment(Path(parent, name))
            if not any(kind(f"{name}/") for kind in (is_dataset, is_output, is_product))
        )
        found += [Path(parent, name).relative_to(folder).as_posix() for name in sorted(names) if is_source(name)]
    return found


def source_patterns(folder: Path, suffixes: Sequence[str] = SOURCE_SUFFIXES) -> list[str]:
    """The project's own source files, less the tests and benchmarks that judge them."""
    return without_judges(folder, [f"*.{suffix}" for suffix in suffixes])


def package_patterns(folder: Path) -> list[str]:
    """The same for a Python library: its packages, or all of its Python files if it has none."""
    packages = [path.parent for path in sorted(folder.glob("[!.]*/__init__.py"))] + list(folder.glob("src"))
    patterns = [f"{package.name}/**/*.py" for package in packages if package.name not in ("docs", "examples")]
    return without_judges(folder, patterns) or without_judges(folder, ["*.py", "!setup.py"])


def without_judges(folder: Path, patterns: list[str]) -> list[str]:
    """Only the patterns and the exclusions that make a difference are written."""
    files, exclusions = list(filter(matcher(patterns), source_files(folder))), dict[str, set[str]]()
    for judge in _JUDGES + VENDORED:
        if barred := set(filter(matcher([judge]), files)):
            files, exclusions[judge] = [path for path in files if path not in barred], barred
    used = [pattern for pattern in patterns if pattern.startswith("!") or any(map(matcher([pattern]), files))]
    return (
        used + [f"!{judge}" for judge, barred in exclusions.items() if any(map(matcher(used), barred))] if files else []
    )


def named_script(folder: Path, command: str) -> Path | None:
    """The project's Python file that a command runs, by its path or with `-m`."""
    with suppress(ValueError, OSError):  # an open quote, or a word too long to be a path
        words = shlex.split(command)
        for before, word in zip(["", *words], words, strict=False):
            paths = [Path(os.path.normpath(folder / word))] if word.endswith(".py") else []
            if before == "-m" and re.fullmatch(r"\w+(\.\w+)*", word):
                paths = [path for root in (folder, folder / "src") for path in _module_files(root, f"{word}.__main__")]
            if paths and paths[-1].is_file() and paths[-1].is_relative_to(folder):
                return paths[-1]
    return None


def script_patterns(folder: Path, script: Path) -> list[str]:
    """A script, the project's modules that it imports, and the YAML that Hydra configures it with."""
    paths = [path.relative_to(folder).as_posix() for path in _with_imports(folder, script)]
    is_judge = matcher(_JUDGES)
    paths = [path for path in paths if not is_judge(path)] or paths
    sizes = Counter(map(_package, paths))
    patterns = [f"{_package(path)}/**/*.py" if sizes[_package(path)] > _MOST_MODULES else path for path in paths]
    patterns = list(dict.fromkeys(patterns))
    patterns += [pattern for pattern in without_judges(folder, patterns) if pattern.startswith("!")]
    if hydra := re.search(r"""config_path\s*=\s*["']([^"']+)""", read(script)):
        configs = (script.parent / hydra[1]).resolve()
        if configs.is_relative_to(folder):
            patterns.append((configs.relative_to(folder) / "**/*.yaml").as_posix())
    return patterns


def _package(path: str) -> str:
    return path.partition("/")[0]


def _with_imports(folder: Path, script: Path) -> list[Path]:
    found = [script]
    for file in found:  # it grows as it is read
        for roots, module in _imports(file, (script.parent, folder, folder / "src")):
            files = next(filter(None, (_module_files(root, module) for root in roots)), [])
            found += [path for path in files if path not in found and path.is_relative_to(folder)]
    return found


def _imports(file: Path, roots: Iterable[Path]) -> Iterator[tuple[Iterable[Path], str]]:
    """Each dotted name that a file may import, and the folders to look for it in."""
    for node in ast.walk(parse_python(file)):
        if isinstance(node, ast.Import):
            yield from ((roots, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            starts = file.parents[node.level - 1 : node.level] if node.level else roots
            yield from ((starts, ".".join(filter(None, (node.module, alias.name)))) for alias in node.names)


def _module_files(root: Path, module: str) -> list[Path]:
    """The files that importing a dotted name runs. Its last part may be a name inside a module."""
    parts = module.split(".")
    places = [root.joinpath(*parts[: depth + 1]) for depth in range(len(parts))]
    return [file for place in places for file in (place / "__init__.py", Path(f"{place}.py")) if file.is_file()]
