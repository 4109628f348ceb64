"""Run one as `python -m benchmarks.NAME`. They share the tests' scripted projects and mocks."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))
