"""The commands that could measure a project, and what a known benchmark tool's command implies."""

import posixpath
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from autoresearch.onboarding.builds import BUILD, make_rules
from autoresearch.onboarding.cmake import CMakeProject
from autoresearch.onboarding.draft import read
from autoresearch.onboarding.sources import VENDORED, package_patterns, source_files
from autoresearch.project.paths import matcher

_RESULTS = "$AUTORESEARCH_OUT/bench.json"
_TRAINING = ("train*.py", "src/train*.py", "scripts/train*.py")
_SCRIPTS = (*_TRAINING, "bench*.py", "main.py", "run*.py")
_MOST_FILES = 3  # on a command line, before their folders stand for them


def python(folder: Path) -> str:
    """The command that runs a script in the project's own environment."""
    told = (folder / "pyproject.toml").is_file() and "uv run" in read(folder / "program.md")
    if (told or (folder / "uv.lock").is_file()) and shutil.which("uv"):
        return "uv run"
    for environment in (".venv", "venv"):
        if (folder / environment / "bin/python").exists():
            return f"{environment}/bin/python"
    return "python" if shutil.which("python") else "python3"


def benchmark_commands(folder: Path) -> list[str]:
    """One for each set of benchmarks that the project declares."""
    return [*_pytest_benchmarks(folder), *_compiled_benchmarks(folder)]


def likely_commands(folder: Path) -> list[str]:
    """The likeliest first."""
    made = [f"make {target}" for target in make_rules(folder) if target.startswith("bench")]
    cargo = ["cargo run --release"] if (folder / "Cargo.toml").is_file() else []
    found = [*benchmark_commands(folder), *made, *_scripts(folder, _SCRIPTS), *cargo]
    return list(dict.fromkeys(found))


def training_commands(folder: Path) -> list[str]:
    return _scripts(folder, _TRAINING)


def tool_settings(folder: Path, command: str) -> dict[str, Any]:
    """Where a benchmark tool leaves its times. The metric is their geometric mean."""
    if file := re.search(r"""--benchmark-json[= ]["']?([^\s"']+)""", command):
        settings = {
            "task.edit": package_patterns(folder),
            "task.setup": python(folder) == "uv run" and "uv sync --inexact",
            "task.checks": f"{_pytest(folder)} -x --benchmark-skip",
            "task.metric_file": file[1],
        }
        return _minimize("benchmarks.*.stats.min") | {key: value for key, value in settings.items() if value}
    if file := re.search(r"""--benchmark_out=["']?([^\s"']+)""", command):
        return _minimize("benchmarks.*.real_time") | {"task.metric_file": file[1]}
    if re.search(r"\bgo test .*-bench\b", command):
        return _minimize("*.ns/op")
    if re.search(r"\bcargo (\+\S+ )?bench\b", command):
        if _containing(folder, ["*.rs"], r"\bcriterion_main!"):
            return _minimize("*.time")
        if _containing(folder, ["*.rs"], r"#\[bench\]|\bbenchmark_main!"):
            return _minimize("*.bench")
    return {}


def _minimize(metric: str) -> dict[str, Any]:
    return {"task.metric": metric, "task.goal": "minimize"}


def _scripts(folder: Path, patterns: tuple[str, ...]) -> list[str]:
    paths = (path.relative_to(folder).as_posix() for pattern in patterns for path in sorted(folder.glob(pattern)))
    return [f"{python(folder)} {shlex.quote(path)}" for path in paths]


def _pytest(folder: Path) -> str:
    """With `src` on the path, the library itself need not be installed."""
    path = "PYTHONPATH=src:$PYTHONPATH " if any(folder.glob("src/*/__init__.py")) else ""
    return f"{path}{python(folder).replace('uv run', 'uv run python')} -m pytest -q"


def _pytest_benchmarks(folder: Path) -> Iterator[str]:
    # They are named, since `testpaths` often leaves them out, and so that no other test has to be imported.
    paths = _containing(folder, ["*test*.py", "*bench*.py", "**/bench*/**/*.py"], r"def test\w*\([^)]*\bbenchmark\b")
    if len(paths) > _MOST_FILES and all(map(matcher(["test_*.py", "*_test.py"]), paths)):
        paths = list(dict.fromkeys(posixpath.dirname(path) or "." for path in paths))
    if paths:
        # The file lists every round, and rounds of microseconds would take it past the size limit.
        options = f"--benchmark-only --benchmark-min-time=0.001 --benchmark-json={_RESULTS}"
        yield f"{_pytest(folder)} {shlex.join(paths)} {options}"


def _compiled_benchmarks(folder: Path) -> Iterator[str]:
    if (folder / "CMakeLists.txt").is_file():
        for program, is_google in CMakeProject(folder).benchmarks(BUILD).items():
            yield f"{program} --benchmark_out={_RESULTS}" if is_google else program
    if (folder / "Cargo.toml").is_file() and any(folder.glob("benches/**/*.rs")):
        yield "cargo bench"
    if (folder / "go.mod").is_file() and _containing(folder, ["*_test.go"], r"\bfunc Benchmark"):
        yield "go test -run '^$' -bench . ./..."


def _containing(folder: Path, patterns: list[str], text: str) -> list[str]:
    """The project's own files that match the patterns and hold this regular expression."""
    is_wanted = matcher([*patterns, *(f"!{pattern}" for pattern in VENDORED)])
    return [path for path in source_files(folder) if is_wanted(path) and re.search(text, read(folder / path))]
