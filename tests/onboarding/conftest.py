import shutil
from pathlib import Path

import pytest


@pytest.fixture
def project(tmp_path):
    """Copies one of the projects beside these tests, to a path with a space and an accent."""
    return lambda name: Path(shutil.copytree(Path(__file__).parent / "projects" / name, tmp_path / "my café"))
