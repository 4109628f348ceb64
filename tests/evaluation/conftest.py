import asyncio
import tempfile
from pathlib import Path

import pytest

from autoresearch.config.schema import SandboxSettings
from autoresearch.errors import UsageError
from autoresearch.sandbox.mechanisms import open_sandbox
from autoresearch.sandbox.scratch import remove_scratch, scratch_folder
from support.evaluating import LocalProject


@pytest.fixture(scope="session")
def mechanism():
    """Tests of confinement ask for each in turn."""
    return "auto"


@pytest.fixture(scope="session")
def sandboxes(tmp_path_factory):
    opened = {}

    def get(mechanism):
        if mechanism not in opened:
            scratch = scratch_folder(tmp_path_factory.mktemp("run"))
            try:
                opened[mechanism] = asyncio.run(open_sandbox(SandboxSettings(mechanism=mechanism), scratch)), scratch
            except UsageError as refusal:
                remove_scratch(scratch)
                pytest.skip(str(refusal))
        return opened[mechanism]

    yield get
    for sandbox, scratch in opened.values():
        asyncio.run(sandbox.close())
        remove_scratch(scratch)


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
