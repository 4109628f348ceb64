"""What a project's CMake files say, read as text: configuring would run the project's code."""

import posixpath
import re
import shlex
from pathlib import Path

from autoresearch.onboarding.draft import read
from autoresearch.onboarding.sources import VENDORED, source_files
from autoresearch.project.paths import matcher

_GOOGLE_BENCHMARK = r"(?<![\w:$/{-])(benchmark::)?benchmark(_main)?(?![\w:./}-])"
_SWITCH = r"(^|_)(BENCH(MARK)?(E?S|ING)?|(BUILD|COMPILE|ENABLE|WITH)_(UNIT_?)?TEST(S|ING)?)$"


class CMakeProject:
    def __init__(self, folder: Path) -> None:
        is_own = matcher(["CMakeLists.txt", *(f"!{pattern}" for pattern in VENDORED)])
        paths = filter(is_own, source_files(folder))
        self._lists = {posixpath.dirname(path): re.sub("#.*", "", read(folder / path)) for path in paths}
        self._text = "\n".join(self._lists.values())

    @property
    def has_tests(self) -> bool:
        return _has(r"(\badd_test|_add_tests|_discover_tests)\s*\(", self._text)

    def build(self, into: str) -> str:
        """An optimized build, with the project's switches for its benchmarks and tests turned on."""
        options = dict.fromkeys(re.findall(r"\boption\s*\(\s*(\w+)", self._text, re.IGNORECASE))
        switches = [name for name in options if _has(_SWITCH, name) and not _has("(^|_)(DISABLE|NO|SKIP)_", name)]
        flags = " ".join(["-DCMAKE_BUILD_TYPE=Release", *(f"-D{name}=ON" for name in switches)])
        return f"cmake -S . -B {into} {flags} && cmake --build {into} --parallel 4"

    def benchmarks(self, into: str) -> dict[str, bool]:
        """The path of each benchmark program, and whether it uses Google Benchmark."""
        found = {}
        for place, text in self._lists.items():
            for name in re.findall(r"\badd_executable\s*\(\s*\"?([\w.+-]+)[\s\")]", text, re.IGNORECASE):
                links = re.findall(rf"\btarget_link_libraries\s*\(\s*{re.escape(name)}\s([^)]*)", text, re.IGNORECASE)
                is_google = _has(_GOOGLE_BENCHMARK, " ".join(links))
                if (is_google or _has("bench", f"{place}/{name}")) and (output := self._output(place)) is not None:
                    found[shlex.quote(posixpath.normpath(f"{into}/{output}/{name}"))] = is_google
        return found

    def _output(self, place: str) -> str | None:
        """Where in the build folder the programs of a source folder go; None if only CMake could tell."""
        texts = (text for folder, text in self._lists.items() if Path(place).is_relative_to(folder))
        moves = re.findall(
            r"\b(?:\w*RUNTIME_OUTPUT_DIRECTORY|EXECUTABLE_OUTPUT_PATH)\s+\"?([^\s\")]+)", "\n".join(texts)
        )
        if not moves:
            return place
        moved = re.fullmatch(r"\$\{(?:CMAKE|PROJECT)_BINARY_DIR\}([\w/.-]*)", moves[-1])
        return moved[1] if moved else None


def _has(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text, re.IGNORECASE))
