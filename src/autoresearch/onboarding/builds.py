"""How a compiled project is built and tested: CMake, Cargo, Go and Make."""

import re
from pathlib import Path
from typing import Any

from autoresearch.onboarding.cmake import CMakeProject
from autoresearch.onboarding.draft import read
from autoresearch.onboarding.sources import C_SUFFIXES, named_script, source_patterns, without_judges

BUILD = "build"


def build_settings(folder: Path, command: str) -> dict[str, Any]:
    """What the command needs around it. There is nothing for a Python script, even beside a Makefile."""
    if named_script(folder, command) or "pytest" in command:
        return {}
    settings = next(filter(None, (tool(folder, command) for tool in (_cargo, _go, _cmake, _make))), {})
    return {key: value for key, value in settings.items() if value}


def make_rules(folder: Path) -> dict[str, str]:
    """The Makefile's plainly named targets, and what each depends on."""
    return dict(re.findall(r"^(\w[\w-]*) *:(?![:=])([^#;\n]*)", read(folder / "Makefile"), re.MULTILINE))


def _cargo(folder: Path, command: str) -> dict[str, Any] | None:
    if not (folder / "Cargo.toml").is_file() or not re.search(r"\bcargo |\btarget/", command):
        return None
    # The same flags as the command's, or it would compile again on the clock.
    called = re.search(r"\bcargo (bench|run)((?: (?!-- )[\w=,./-]+)*)", command)
    if called:
        build = f"cargo bench --no-run{called[2]}" if called[1] == "bench" else f"cargo build{called[2]}"
    else:
        build = "cargo build" + " --release" * ("target/debug/" not in command)
    return {
        "task.edit": without_judges(folder, ["**/src/**/*.rs"]),
        "task.build": build,
        "task.checks": "cargo test",
        "task.cache": ["target/"],
    }


def _go(folder: Path, command: str) -> dict[str, Any] | None:
    if not (folder / "go.mod").is_file() or not command.startswith("go "):
        return None
    return {"task.edit": source_patterns(folder, ["go"]), "task.checks": "go test ./..."}


def _cmake(folder: Path, command: str) -> dict[str, Any] | None:
    named = re.search(r"(?:^|[\s\"'])(?:\./)?([\w-]*build[\w-]*|out)/", command)
    if not (folder / "CMakeLists.txt").is_file() or not named:
        return None
    project, into = CMakeProject(folder), named[1]
    return {
        "task.edit": source_patterns(folder, C_SUFFIXES),
        "task.build": project.build(into),
        "task.checks": project.has_tests and f"cd {into} && ctest --output-on-failure --no-tests=error",
        "task.cache": [f"{into}/"],
    }


def _make(folder: Path, command: str) -> dict[str, Any] | None:
    makefile, rules, edit = read(folder / "Makefile"), make_rules(folder), source_patterns(folder, C_SUFFIXES)
    if not makefile or not edit:
        return None
    target = re.fullmatch(r"make (\S+)", command)
    needs = rules.get(target[1], "").strip() if target else ""
    # Unless the compiler lists what each object includes, a kept object would miss an edit to a header.
    follows_headers = re.search(r"\s-M?MD\b", makefile)
    products = [pattern for pattern in (f"{BUILD}/", "obj/") if pattern.rstrip("/") in makefile] or ["*.o", "*.d"]
    return {
        "task.edit": edit,
        "task.build": f"make {needs}" if re.fullmatch(r"[\w./ -]+", needs) else "make",
        "task.checks": next((f"make {name}" for name in ("check", "test") if name in rules), None),
        "task.cache": follows_headers and products,
    }
