import tempfile
from pathlib import Path

import pytest

from support.evaluating import LocalProject


@pytest.fixture(scope="session")
def mechanism():
    """Tests of confinement ask for each in turn."""
    return "auto"


@pytest.fixture
def project(sandboxes, mechanism, tmp_path, monkeypatch):
    """Makes a project from its files and its [task] keys."""
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    sandbox, scratch = sandboxes(mechanism)

    def make(files=None, sections=None, jobs=1, **task):
        own = Path(tempfile.mkdtemp(dir=scratch, prefix=""))
        return LocalProject(Path(tempfile.mkdtemp(dir=tmp_path)), files or {}, sections, **task).start(
            sandbox, own, jobs
        )

    return make
